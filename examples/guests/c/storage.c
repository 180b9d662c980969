// The hooks for storage, at the prices of EIP-2929 and EIP-2200. This guest keeps no refund counter.

#include "storage.h"

enum { WARM_GAS = 100, COLD_GAS = 2100, SET_GAS = 20000, RESET_GAS = 2900, STIPEND = 2300, HALT = -1 };

static bool equal(const Evm2llvmWord *left, const Evm2llvmWord *right) {
    return __builtin_memcmp(left, right, sizeof *left) == 0;
}

static Slot *slot_of_first_operand(Evm2llvmFrame *frame) {
    Storage *storage = evm2llvm_context(frame);
    const Evm2llvmWord *key = evm2llvm_operands(frame);
    for (size_t index = 0; index < storage->count; index++) {
        if (equal(&storage->slots[index].key, key)) return &storage->slots[index];
    }
    if (storage->count == MAX_SLOTS) evm2llvm_abort();
    storage->slots[storage->count] = (Slot){.key = *key};
    return &storage->slots[storage->count++];
}

int64_t evm2llvm_hook_sload(Evm2llvmFrame *frame, int64_t gas) {
    if (gas < 0) return HALT;
    Slot *slot = slot_of_first_operand(frame);
    if (!slot->is_warm) gas -= COLD_GAS - WARM_GAS;
    slot->is_warm = true;
    evm2llvm_operands(frame)[0] = slot->present;
    return gas;
}

int64_t evm2llvm_hook_sstore(Evm2llvmFrame *frame, int64_t gas) {
    if (gas <= STIPEND) return HALT;
    Slot *slot = slot_of_first_operand(frame);
    const Evm2llvmWord *value = &evm2llvm_operands(frame)[1];
    if (!slot->is_warm) gas -= COLD_GAS;
    if (equal(value, &slot->present) || !equal(&slot->original, &slot->present)) {
        gas -= WARM_GAS;
    } else {
        gas -= equal(&slot->original, &(Evm2llvmWord){}) ? SET_GAS : RESET_GAS;
    }
    slot->is_warm = true;
    slot->present = *value;
    return gas;
}

void settle(Storage *storage, bool succeeded) {
    for (Slot *slot = storage->slots; slot < storage->slots + storage->count; slot++) {
        Evm2llvmWord value = succeeded ? slot->present : slot->original;
        *slot = (Slot){.key = slot->key, .original = value, .present = value};
    }
}
