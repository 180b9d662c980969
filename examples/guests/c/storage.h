#pragma once

#include <evm2llvm.h>

enum { MAX_SLOTS = 64 };

typedef struct {
    Evm2llvmWord key, original, present;
    bool is_warm;
} Slot;

// The storage of the one account in this guest's world. It is the context of the frame.
typedef struct {
    Slot slots[MAX_SLOTS];
    size_t count;
} Storage;

// Ends a transaction: keeps or takes back its writes, and makes every slot cold.
void settle(Storage *storage, bool succeeded);
