// Waits under a method of a template, a lambda, and inlined functions with and without linkage.
#include "tests/targets/target.h"

#define INLINE inline __attribute__((always_inline))

namespace store
{
namespace
{
INLINE void doze()
{
    pause();
    NO_TAIL_CALL();
}
} // namespace

struct Latch {
    INLINE void wait(int, const char *) const
    {
        doze();
    }
};

template <typename Key> struct Table {
    FRAME long scan(Key, const Latch &latch)
    {
        auto visit = [&]() __attribute__((always_inline))
        {
            latch.wait(1, "");
        };
        visit();
        return 0;
    }
};
} // namespace store

int main()
{
    say_ready();
    store::Table<int>().scan(1, store::Latch());
    NO_TAIL_CALL();
}
