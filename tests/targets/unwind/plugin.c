/* A library. Builds that differ only in NAME have the same layout. */
#ifndef NAME
#define NAME plugin_a
#endif

void NAME(void (*work)(void));

__attribute__((noinline)) void NAME(void (*work)(void))
{
    work();
    __asm__ volatile("" ::: "memory");
}
