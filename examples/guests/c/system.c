// What a zkVM's own library would provide, here on Linux's system calls: start-up, output and a heap.

#include "system.h"

#include <evm2llvm.h>

enum { STANDARD_OUTPUT = 1, SYS_WRITE = 64, SYS_EXIT = 93, HEAP_SIZE = 16 << 20 };

int main(void);

static void system_call(long number, long first, const void *second, long third) {
    register long a0 __asm__("a0") = first, a2 __asm__("a2") = third, a7 __asm__("a7") = number;
    register const void *a1 __asm__("a1") = second;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}

void _start(void) { system_call(SYS_EXIT, main(), NULL, 0); }

void print(const char *text) {
    for (; *text; text++) system_call(SYS_WRITE, STANDARD_OUTPUT, text, 1);
}

void print_number(uint64_t number) {
    if (number >= 10) print_number(number / 10);
    print((char[]){'0' + number % 10, 0});
}

void *evm2llvm_allocate(size_t size, size_t alignment) {
    static uint8_t heap[HEAP_SIZE];
    static size_t used;
    size_t start = used + (-(uintptr_t)(heap + used) & (alignment - 1));
    if (start > HEAP_SIZE || size > HEAP_SIZE - start) return NULL;
    used = start + size;
    return heap + start;
}

void evm2llvm_release(void *) {}

void evm2llvm_abort(void) { system_call(SYS_EXIT, 2, NULL, 0); }
