/* The entry point that libFuzzer calls with each input. It returns 0, and aborts on a fault. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
