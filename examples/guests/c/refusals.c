// This guest's world is one account's storage. An opcode that needs more of a world halts the frame.

#include <evm2llvm.h>

#define REFUSE(hook, ...) \
    int64_t evm2llvm_hook_##hook(Evm2llvmFrame *, int64_t __VA_OPT__(, ) __VA_ARGS__) { return -1; }

REFUSE(tload)
REFUSE(tstore)
REFUSE(balance)
REFUSE(self_balance)
REFUSE(code_size)
REFUSE(code_hash)
REFUSE(code_copy, size_t, size_t)
REFUSE(block_hash)
REFUSE(blob_hash)
REFUSE(log, size_t, size_t, size_t)
REFUSE(call, size_t, size_t, size_t, size_t, size_t)
REFUSE(create, size_t, size_t, size_t)
REFUSE(self_destruct)
