/* The runtime of evm2llvm for guests in C. Generated from runtime/c by its tests: do not edit. */

#ifndef EVM2LLVM_H
#define EVM2LLVM_H

#include <stddef.h>
#include <stdint.h>

// One call frame. Keep one for each depth, and use it again and again.
typedef struct Evm2llvmFrame Evm2llvmFrame;

// How a frame ended.
enum Evm2llvmStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  Evm2llvmStatus_Stop,
  Evm2llvmStatus_Return,
  Evm2llvmStatus_Revert,
  Evm2llvmStatus_SelfDestruct,
  // Also stands for every failure inside a hook.
  Evm2llvmStatus_OutOfGas,
  Evm2llvmStatus_InvalidOpcode,
  Evm2llvmStatus_InvalidJump,
  Evm2llvmStatus_StackUnderflow,
  Evm2llvmStatus_StackOverflow,
  Evm2llvmStatus_ReturnDataOutOfBounds,
  // The frame asked for more than [`MEMORY_LIMIT`] and may have had the gas. This is no EVM halt.
  Evm2llvmStatus_MemoryLimit,
  // A checking build found a fact that does not hold. This is no EVM halt.
  Evm2llvmStatus_BrokenFact,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum Evm2llvmStatus Evm2llvmStatus;
#else
typedef uint32_t Evm2llvmStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The native stack of nested frames: a chain of segments, since calls nest 1,024 deep and a zkVM has no
// guard page.
typedef struct Evm2llvmStack Evm2llvmStack;

// The start of a frame's code. It takes its state in registers; see [`abi`](crate::abi).
typedef void (*Evm2llvmEntry)(void);

// A 256-bit number, lowest limb first.
typedef struct Evm2llvmWord {
  uint64_t limbs[4];
} Evm2llvmWord;

// The values of the block and the transaction. Addresses must fit 160 bits, the two prices 128 bits,
// and all else but `randomness` 64 bits.
typedef struct Evm2llvmEnvironment {
  struct Evm2llvmWord origin;
  struct Evm2llvmWord gas_price;
  struct Evm2llvmWord coinbase;
  struct Evm2llvmWord timestamp;
  struct Evm2llvmWord number;
  // The difficulty, or from Paris on the beacon chain's randomness.
  struct Evm2llvmWord randomness;
  struct Evm2llvmWord gas_limit;
  struct Evm2llvmWord chain_id;
  struct Evm2llvmWord base_fee;
  struct Evm2llvmWord blob_base_fee;
  struct Evm2llvmWord slot_number;
} Evm2llvmEnvironment;

// What a frame is asked to do. All that it points at must last until the frame ends.
typedef struct Evm2llvmMessage {
  // Below 2^160.
  struct Evm2llvmWord address;
  // Below 2^160.
  struct Evm2llvmWord caller;
  struct Evm2llvmWord value;
  // What `evm2llvm_find_entry` gave for this code.
  Evm2llvmEntry entry;
  // Followed by 33 zero bytes, which `code_len` leaves out.
  const uint8_t *code;
  size_t code_len;
  // From `evm2llvm_find_jumpdests`.
  const uint8_t *jumpdests;
  const uint8_t *input;
  // At most 2^30.
  size_t input_len;
  const struct Evm2llvmEnvironment *environment;
} Evm2llvmMessage;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The fork that the linked archive was compiled for, as revm's `SpecId` numbers it.
uint32_t evm2llvm_fork(void);

// What runs this code: its compiled form or its family's if the archive has one, or else the interpreter.
// `hash` is trusted to be the code's Keccak-256. Keep the result, since finding a family reads the code.
Evm2llvmEntry evm2llvm_find_entry(const uint8_t *code, size_t len, const uint8_t *hash);

// Fills the `(len + 7) / 8` bytes of `table` with one bit for each byte of code, set for a JUMPDEST.
void evm2llvm_find_jumpdests(const uint8_t *code, size_t len, uint8_t *table);

// The native stack that all frames share. `hook_stack` is how many bytes of it the hooks may use.
struct Evm2llvmStack *evm2llvm_stack_new(size_t hook_stack);

void evm2llvm_stack_free(struct Evm2llvmStack *stack);

// Runs the message's code. `gas` holds the limit, and then what is left, which is none after a halt.
// A hook may call this with another frame.
Evm2llvmStatus evm2llvm_execute(struct Evm2llvmStack *stack,
                                Evm2llvmFrame *frame,
                                const struct Evm2llvmMessage *message,
                                int64_t *gas);

// `depth` is 0 for a transaction's first frame. `context` is the guest's own, for its hooks.
Evm2llvmFrame *evm2llvm_frame_new(size_t depth, void *context);

void evm2llvm_frame_free(Evm2llvmFrame *frame);

void *evm2llvm_context(const Evm2llvmFrame *frame);

// The words that a hook takes, top of the stack first. Its result goes to the first of them.
struct Evm2llvmWord *evm2llvm_operands(Evm2llvmFrame *frame);

// Copies from a range of memory that a hook was given.
void evm2llvm_read_memory(const Evm2llvmFrame *frame, size_t offset, size_t len, uint8_t *out);

// Copies into a range of memory that a hook was given.
void evm2llvm_write_memory(Evm2llvmFrame *frame, size_t offset, size_t len, const uint8_t *bytes);

// Keeps a copy of `bytes` for RETURNDATACOPY. The hooks for calls and creation must always call this.
void evm2llvm_set_return_data(Evm2llvmFrame *frame, const uint8_t *bytes, size_t len);

// The length of the output of a frame that ended with `Return` or `Revert`.
size_t evm2llvm_output_len(const Evm2llvmFrame *frame);

// Copies the output, or its first `max_len` bytes. It lasts until the frame is used again.
void evm2llvm_read_output(const Evm2llvmFrame *frame, uint8_t *out, size_t max_len);

// The guest defines this. It returns memory, which need not be zero, or NULL.
extern void *evm2llvm_allocate(size_t size, size_t alignment);

// The guest defines this, and may do nothing in it.
extern void evm2llvm_release(void *block);

// The guest defines this. It is called when memory runs out, and must not return.
extern void evm2llvm_abort(void);

// Keccak-256. The guest may define this with an accelerator, in place of the portable default.
extern void evm2llvm_keccak256(const uint8_t *bytes, size_t len, uint8_t *out);

// The guest defines this hook and those that follow. Each finds its opcode's words in
// `evm2llvm_operands`, but for memory ranges, which are arguments; the offset of an empty one is
// arbitrary. Memory is paid for, and so is the opcode's gas in revm's static table, which from Berlin
// on has the warm price of an access. A hook charges the rest and returns the gas left, negative to
// halt. Given negative gas, it must do nothing and return negative gas.
extern int64_t evm2llvm_hook_sload(Evm2llvmFrame *frame, int64_t gas);

// Nothing has been paid. This and the other hooks that write must refuse a static frame themselves.
extern int64_t evm2llvm_hook_sstore(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_tload(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_tstore(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_balance(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_self_balance(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_code_size(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_code_hash(Evm2llvmFrame *frame, int64_t gas);

// EXTCODECOPY. Words: the address and the offset in its code.
extern int64_t evm2llvm_hook_code_copy(Evm2llvmFrame *frame, int64_t gas, size_t offset, size_t len);

extern int64_t evm2llvm_hook_block_hash(Evm2llvmFrame *frame, int64_t gas);

extern int64_t evm2llvm_hook_blob_hash(Evm2llvmFrame *frame, int64_t gas);

// Words: the topics.
extern int64_t evm2llvm_hook_log(Evm2llvmFrame *frame, int64_t gas, size_t offset, size_t len, size_t topics);

// Words: the gas, the address, and the value if the opcode has one.
extern int64_t evm2llvm_hook_call(Evm2llvmFrame *frame,
                                  int64_t gas,
                                  size_t input_offset,
                                  size_t input_len,
                                  size_t output_offset,
                                  size_t output_len,
                                  size_t opcode);

// Words: the value, and the salt if the opcode has one.
extern int64_t evm2llvm_hook_create(Evm2llvmFrame *frame,
                                    int64_t gas,
                                    size_t offset,
                                    size_t len,
                                    size_t opcode);

extern int64_t evm2llvm_hook_self_destruct(Evm2llvmFrame *frame, int64_t gas);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* EVM2LLVM_H */
