//! Declares the [hooks](evm2llvm_runtime::abi::Hook) for the header. Only generated code calls them.

#![expect(dead_code)]

use crate::frame::GuestFrame;

unsafe extern "C" {
    /// The guest defines this hook and those that follow. Each finds its opcode's words in
    /// `evm2llvm_operands`, but for memory ranges, which are arguments; the offset of an empty one is
    /// arbitrary. Memory is paid for, and so is the opcode's gas in revm's static table, which from Berlin
    /// on has the warm price of an access. A hook charges the rest and returns the gas left, negative to
    /// halt. Given negative gas, it must do nothing and return negative gas.
    pub fn evm2llvm_hook_sload(frame: *mut GuestFrame, gas: i64) -> i64;
    /// Nothing has been paid. This and the other hooks that write must refuse a static frame themselves.
    pub fn evm2llvm_hook_sstore(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_tload(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_tstore(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_balance(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_self_balance(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_code_size(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_code_hash(frame: *mut GuestFrame, gas: i64) -> i64;
    /// EXTCODECOPY. Words: the address and the offset in its code.
    pub fn evm2llvm_hook_code_copy(frame: *mut GuestFrame, gas: i64, offset: usize, len: usize) -> i64;
    pub fn evm2llvm_hook_block_hash(frame: *mut GuestFrame, gas: i64) -> i64;
    pub fn evm2llvm_hook_blob_hash(frame: *mut GuestFrame, gas: i64) -> i64;
    /// Words: the topics.
    pub fn evm2llvm_hook_log(
        frame: *mut GuestFrame,
        gas: i64,
        offset: usize,
        len: usize,
        topics: usize,
    ) -> i64;
    /// Words: the gas, the address, and the value if the opcode has one.
    pub fn evm2llvm_hook_call(
        frame: *mut GuestFrame,
        gas: i64,
        input_offset: usize,
        input_len: usize,
        output_offset: usize,
        output_len: usize,
        opcode: usize,
    ) -> i64;
    /// Words: the value, and the salt if the opcode has one.
    pub fn evm2llvm_hook_create(
        frame: *mut GuestFrame,
        gas: i64,
        offset: usize,
        len: usize,
        opcode: usize,
    ) -> i64;
    pub fn evm2llvm_hook_self_destruct(frame: *mut GuestFrame, gas: i64) -> i64;
}
