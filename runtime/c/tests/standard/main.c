// Provides the standard's accelerators in plain C, runs arithmetic.hex on them, and prints its output.

#include <evm2llvm.h>

#include "system.h"

typedef unsigned _BitInt(512) Number;
typedef uint8_t BigEndian[32];

enum { KECCAK = 1, DIV = 2, MOD = 4, MUL = 8, MUL_MOD = 16, ALL = 31 };
static unsigned called;

void evm2llvm_portable_keccak256(const uint8_t *bytes, size_t len, uint8_t *out);

static Number get(const BigEndian word) {
    Number number = 0;
    for (int index = 0; index < 32; index++) number = number << 8 | word[index];
    return number;
}

static int put(unsigned accelerator, BigEndian word, Number number) {
    for (int index = 31; index >= 0; index--, number >>= 8) word[index] = number;
    called |= accelerator;
    return 0;
}

int zkvm_u256_div(const BigEndian a, const BigEndian b, BigEndian out) { return put(DIV, out, get(a) / get(b)); }
int zkvm_u256_mod(const BigEndian a, const BigEndian b, BigEndian out) { return put(MOD, out, get(a) % get(b)); }
int zkvm_u256_mul(const BigEndian a, const BigEndian b, BigEndian out) { return put(MUL, out, get(a) * get(b)); }

int zkvm_u256_mulmod(const BigEndian a, const BigEndian b, const BigEndian modulus, BigEndian out) {
    return put(MUL_MOD, out, get(a) * get(b) % get(modulus));
}

int zkvm_keccak256(const uint8_t *bytes, size_t len, uint8_t *out) {
    evm2llvm_portable_keccak256(bytes, len, out);
    called |= KECCAK;
    return 0;
}

int main(void) {
    static const uint8_t code[sizeof CODE + 33] = CODE, no_jumpdests[sizeof CODE / 8 + 1];
    uint8_t word[32];
    evm2llvm_portable_keccak256(code, sizeof CODE - 1, word);
    Evm2llvmMessage message = {.entry = evm2llvm_find_entry(code, sizeof CODE - 1, word),
                               .code = code,
                               .code_len = sizeof CODE - 1,
                               .jumpdests = no_jumpdests,
                               .environment = &(Evm2llvmEnvironment){}};
    Evm2llvmFrame *frame = evm2llvm_frame_new(0, NULL);
    Evm2llvmStatus status = evm2llvm_execute(evm2llvm_stack_new(1 << 16), frame, &message, &(int64_t){100000});
    evm2llvm_read_output(frame, word, sizeof word);
    for (int digit = 0; digit < 64; digit++) {
        print((char[]){"0123456789abcdef"[word[digit / 2] >> (digit % 2 ? 0 : 4) & 15], 0});
    }
    return status != Evm2llvmStatus_Return || called != ALL;
}
