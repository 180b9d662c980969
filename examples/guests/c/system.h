#pragma once

#include <stdint.h>

void print(const char *text);
void print_number(uint64_t number);
