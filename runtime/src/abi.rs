//! Names, registers and limits on which generated code and the runtime agree.
//!
//! While a frame runs, `s7` holds the origin of its memory, `s11` the [`Frame`] and `s10` its gas (with `s9`
//! as the high half on RV32). Gas is signed: once it is negative the frame has failed, and may run on
//! only until something could observe it.

use crate::{Frame, U256};

/// The register that holds the origin of EVM memory.
pub const MEMORY_REGISTER: u8 = 23;
/// The register that holds the [`Frame`].
pub const FRAME_REGISTER: u8 = 27;
/// The registers that hold the gas left, low half first. RV64 uses only the first.
pub const GAS_REGISTERS: [u8; 2] = [26, 25];
/// In the interpreter, the address of the opcode being run.
pub const CODE_REGISTER: u8 = 16;
/// In the interpreter, the address of the top slot that registers do not hold.
pub const TOP_REGISTER: u8 = 17;

/// The symbol of the [`Program`](crate::Program). Its version changes with the ABI, so that an archive
/// built for another runtime fails to link.
pub const PROGRAM_SYMBOL: &str = "evm2llvm_program_abi3";
/// Ends the running frame with the [`Status`] in `a0`, which may be anything if the gas is negative.
pub const LEAVE_SYMBOL: &str = "evm2llvm_leave";
/// `void (const uint8_t *bytes, size_t len, uint8_t *out)`: Keccak-256, which a guest may define.
pub const KECCAK_SYMBOL: &str = "evm2llvm_keccak256";
/// What [`KECCAK_SYMBOL`] is unless the guest defines it.
pub const PORTABLE_KECCAK_SYMBOL: &str = "evm2llvm_portable_keccak256";
/// Called with a [`TraceStep`] before every opcode of code that was built for tracing.
pub const TRACE_SYMBOL: &str = "evm2llvm_trace";

/// Words on the EVM stack.
pub const STACK_LIMIT: usize = 1024;
/// The most memory that one frame can have. It costs over 2^41 gas.
pub const MEMORY_LIMIT: u64 = 1 << 30;
/// Bytes of memory that are allocated and zero when a frame starts.
pub const INITIAL_MEMORY: usize = 2048;
/// Compiled code never exits for a range of up to this many bytes, which is cheap to reverse.
pub const SHORT_RANGE: usize = 96;
/// A call saves enough over revm's to pay for reversing this many bytes of its input.
pub const PAID_BY_CALL: usize = 384;
/// The native stack that one contract may use, recursion aside.
pub const CONTRACT_STACK_BOUND: usize = 256 << 10;
/// Stands for the return address while the interpreter finishes an internal function for compiled code.
/// It lies beyond all compiled code, so the jump to it is invalid, and is caught on that cold path.
pub const RETURN_SENTINEL: u32 = 0x7fff_f000;

/// Gas per word of memory.
pub const MEMORY_WORD_GAS: u64 = 3;
/// The square of the words of memory is divided by this, and added to their gas.
pub const MEMORY_QUADRATIC_DIVISOR: u64 = 512;

/// The gas for a memory of `size` bytes, a multiple of 32 within [`MEMORY_LIMIT`].
pub const fn memory_gas(size: u64) -> u64 {
    let words = size / 32;
    words * MEMORY_WORD_GAS + words * words / MEMORY_QUADRATIC_DIVISOR
}

/// How a frame ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Status {
    Stop,
    Return,
    Revert,
    SelfDestruct,
    /// Also stands for every failure inside a hook.
    OutOfGas,
    InvalidOpcode,
    InvalidJump,
    StackUnderflow,
    StackOverflow,
    ReturnDataOutOfBounds,
    /// The frame asked for more than [`MEMORY_LIMIT`] and may have had the gas. This is no EVM halt.
    MemoryLimit,
    /// A checking build found a fact that does not hold. This is no EVM halt.
    BrokenFact,
}

/// The state and call operations that a host defines, each as
/// `int64_t evm2llvm_hook_NAME(Frame *, int64_t gas, size_t...)`.
///
/// Words come in [`Frame::operands`], top of the stack first, and a result goes to the first of them.
/// Memory ranges come as arguments and are already paid for; the offset of an empty one is arbitrary.
/// The opcode's static gas is paid too. A hook charges the rest and returns the gas left, negative to
/// halt. Given negative gas it must do nothing and return negative gas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hook {
    Sload,
    Sstore,
    Tload,
    Tstore,
    Balance,
    SelfBalance,
    CodeSize,
    CodeHash,
    /// Words: address, code offset. Arguments: memory offset, length.
    CodeCopy,
    BlockHash,
    BlobHash,
    /// Words: the topics. Arguments: offset, length, number of topics.
    Log,
    /// Words: gas, address, and the value if the opcode has one. Arguments: input offset and length,
    /// output offset and length, opcode.
    Call,
    /// Words: value, and the salt if the opcode has one. Arguments: offset, length, opcode.
    Create,
    SelfDestruct,
}

impl Hook {
    pub const fn symbol(self) -> &'static str {
        match self {
            Self::Sload => "evm2llvm_hook_sload",
            Self::Sstore => "evm2llvm_hook_sstore",
            Self::Tload => "evm2llvm_hook_tload",
            Self::Tstore => "evm2llvm_hook_tstore",
            Self::Balance => "evm2llvm_hook_balance",
            Self::SelfBalance => "evm2llvm_hook_self_balance",
            Self::CodeSize => "evm2llvm_hook_code_size",
            Self::CodeHash => "evm2llvm_hook_code_hash",
            Self::CodeCopy => "evm2llvm_hook_code_copy",
            Self::BlockHash => "evm2llvm_hook_block_hash",
            Self::BlobHash => "evm2llvm_hook_blob_hash",
            Self::Log => "evm2llvm_hook_log",
            Self::Call => "evm2llvm_hook_call",
            Self::Create => "evm2llvm_hook_create",
            Self::SelfDestruct => "evm2llvm_hook_self_destruct",
        }
    }
}

/// This crate's helpers, each `evm2llvm_helper_NAME(Frame *, size_t...)`. They take words as hooks do,
/// and charge no gas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    Div,
    Mod,
    SignedDiv,
    SignedMod,
    AddMod,
    MulMod,
    /// Returns the number of bytes in the exponent.
    Exp,
    /// Returns the number of leading zero bits.
    LeadingZeros,
    /// For `a` and `b`, returns whether `b <= DIV(2^256 - 1, a)`.
    ProductFits,
    /// Arguments: offset, length.
    Keccak,
    /// Hashes the 64 bytes at an offset that is a multiple of 8.
    KeccakPair,
    /// Arguments: memory offset, source offset, length.
    CopyInput,
    CopyCode,
    CopyReturnData,
    CopyMemory,
    /// Reads a word of the input that is beyond its word limit into [`Frame::scratch`]. Argument: offset.
    LoadInput,
    /// Makes memory ready up to a size.
    Reserve,
    /// Turns memory round if a range that is about to be used makes that due. Arguments: its [`RangeUse`],
    /// its length, and the operand that the use names.
    ConsiderTurning,
    /// Turns forward memory back to front.
    TurnBack,
    /// Builds the interpreter's stack. Arguments: an [exit's record](crate::exit), and its limbs.
    UnpackExit,
}

impl Helper {
    pub const fn symbol(self) -> &'static str {
        match self {
            Self::Div => "evm2llvm_helper_div",
            Self::Mod => "evm2llvm_helper_mod",
            Self::SignedDiv => "evm2llvm_helper_signed_div",
            Self::SignedMod => "evm2llvm_helper_signed_mod",
            Self::AddMod => "evm2llvm_helper_add_mod",
            Self::MulMod => "evm2llvm_helper_mul_mod",
            Self::Exp => "evm2llvm_helper_exp",
            Self::LeadingZeros => "evm2llvm_helper_leading_zeros",
            Self::ProductFits => "evm2llvm_helper_product_fits",
            Self::Keccak => "evm2llvm_helper_keccak",
            Self::KeccakPair => "evm2llvm_helper_keccak_pair",
            Self::CopyInput => "evm2llvm_helper_copy_input",
            Self::CopyCode => "evm2llvm_helper_copy_code",
            Self::CopyReturnData => "evm2llvm_helper_copy_return_data",
            Self::CopyMemory => "evm2llvm_helper_copy_memory",
            Self::LoadInput => "evm2llvm_helper_load_input",
            Self::Reserve => "evm2llvm_helper_reserve",
            Self::ConsiderTurning => "evm2llvm_helper_consider_turning",
            Self::TurnBack => "evm2llvm_helper_turn_back",
            Self::UnpackExit => "evm2llvm_helper_unpack_exit",
        }
    }
}

/// What an opcode does with a range of memory, which decides the order that suits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub enum RangeUse {
    /// Wants all of it forward.
    Forward,
    /// These three fill it from their source, at the offset in the operand.
    FromInput,
    FromCode,
    FromReturnData,
    /// Passes it to the address whose low limb is the operand.
    CallInput,
    /// Speaks for no order, or cannot know yet.
    Either,
}

/// The identity precompile, which takes its input in either order.
pub const IDENTITY_ADDRESS: u64 = 4;
/// The precompiles have the addresses from 1 to at most this.
pub const LAST_LOW_PRECOMPILE: u64 = 0x11;
/// P256VERIFY, which stands apart from the others.
pub const P256_ADDRESS: u64 = 0x100;

/// Whether a precompile that wants its input in the usual order may be at this address.
pub const fn may_read_input(address: u64) -> bool {
    (address <= LAST_LOW_PRECOMPILE || address == P256_ADDRESS) && address != IDENTITY_ADDRESS
}

/// The state before one opcode. Generated code builds it as a struct of the same fields.
#[repr(C)]
pub struct TraceStep {
    pub pc: usize,
    pub opcode: usize,
    pub gas: i64,
    pub memory_size: usize,
    /// 0 for a transaction's first frame.
    pub depth: usize,
    /// Bottom first.
    pub stack: *const U256,
    pub stack_len: usize,
    pub frame: *const Frame,
}
