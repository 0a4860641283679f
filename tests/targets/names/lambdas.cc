// Waits under two lambdas of one function, neither of which has a linkage name.
#include "tests/targets/target.h"

#define INLINED __attribute__((always_inline))

int main()
{
    auto inner = []() INLINED { pause(); };
    auto outer = [&]() INLINED { inner(); };
    say_ready();
    outer();
    NO_TAIL_CALL();
}
