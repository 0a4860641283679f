/*
 * Unwinds one made-up frame with each library. libunwind changed a structure in 1.6 and kept its
 * soname, so a build for one side of that version loads the other, and would then cut stacks.
 */
#pragma once

#include "base/error.h"

MUST_CHECK struct error *unwind_self_test(void);
