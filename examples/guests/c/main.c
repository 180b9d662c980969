// Calls counter.hex, which counts in storage how often it has had each input, and returns the count.

#include "storage.h"
#include "system.h"

enum { CODE_PADDING = 33, HOOK_STACK = 4096 };

// The build defines CODE as a string of the contract's bytes.
static const uint8_t code[sizeof CODE + CODE_PADDING] = CODE;
static uint8_t jumpdests[sizeof CODE / 8 + 1];
static Storage storage;

static void call(Evm2llvmStack *stack, Evm2llvmFrame *frame, Evm2llvmMessage message, const char *name,
                 int64_t gas_limit) {
    message.input = (const uint8_t *)name;
    while (name[message.input_len]) message.input_len++;
    int64_t gas = gas_limit;
    bool returned = evm2llvm_execute(stack, frame, &message, &gas) == Evm2llvmStatus_Return;
    settle(&storage, returned);

    print(name);
    if (returned) {
        uint8_t count[32];
        evm2llvm_read_output(frame, count, sizeof count);
        print(": count ");
        print_number(count[31]);
    } else {
        print(": halted");
    }
    print(", gas ");
    print_number(gas_limit - gas);
    print("\n");
}

int main(void) {
    Evm2llvmEnvironment environment = {.chain_id = {{1}}};
    Evm2llvmMessage message = {
        .code = code, .code_len = sizeof CODE - 1, .jumpdests = jumpdests, .environment = &environment};
    uint8_t hash[32];
    evm2llvm_keccak256(code, message.code_len, hash);
    message.entry = evm2llvm_find_entry(code, message.code_len, hash);
    evm2llvm_find_jumpdests(code, message.code_len, jumpdests);

    Evm2llvmStack *stack = evm2llvm_stack_new(HOOK_STACK);
    Evm2llvmFrame *frame = evm2llvm_frame_new(0, &storage);
    call(stack, frame, message, "ada", 100000);
    call(stack, frame, message, "ada", 100000);
    call(stack, frame, message, "bob", 10000);
    call(stack, frame, message, "bob", 100000);
    evm2llvm_frame_free(frame);
    evm2llvm_stack_free(stack);
    return 0;
}
