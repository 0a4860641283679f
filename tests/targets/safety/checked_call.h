/* A system call after which the registers and the unused stack must be as they were before it. */
#pragma once

#include "tests/targets/safety/counters.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define WATCHED_WORDS 48

/* Counts a fault, and tells of the first few. */
#define EXPECT(condition, value)                                                \
    do {                                                                        \
        if (!(condition) && faults++ < 5)                                       \
            dprintf(STDERR_FILENO, "not %s: %ld\n", #condition, (long)(value)); \
    } while (0)

/* Returns the kernel's own result, so a negative errno value on failure. */
#define CALL(name, ...) checked_call(SYS_##name, (long[6]){__VA_ARGS__})

static const long *volatile arguments_in_use;
static volatile sig_atomic_t handled;

extern const char after_checked_call[];

#ifdef __x86_64__
#define RED_ZONE 128

static FRAME long checked_call(long number, const long arguments[6])
{
    volatile long *beneath;
    __asm__ volatile("lea %c1(%%rsp), %0" : "=r"(beneath) : "i"(-RED_ZONE - 8 * WATCHED_WORDS));
    for (long i = 0; i < WATCHED_WORDS; i++)
        beneath[i] = ~i;
    arguments_in_use = arguments;
    long first = arguments[0], second = arguments[1], third = arguments[2], resumed_at;
    register long fourth __asm__("r10") = arguments[3];
    register long fifth __asm__("r8") = arguments[4];
    register long sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall\nafter_checked_call:"
                     : "+a"(number), "+D"(first), "+S"(second), "+d"(third), "+r"(fourth),
                       "+r"(fifth), "+r"(sixth), "=c"(resumed_at)
                     :
                     : "r11", "memory");
    bool kept = first == arguments[0] && second == arguments[1] && third == arguments[2] &&
                fourth == arguments[3] && fifth == arguments[4] && sixth == arguments[5] &&
                resumed_at == (long)after_checked_call;
    for (long i = 0; i < WATCHED_WORDS; i++)
        kept &= beneath[i] == ~i;
    faults += !kept;
    return number;
}

/* A handler must find the program's own call, and no step of a repair. */
static inline void check_context(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    if (saved[REG_RIP] == (long)after_checked_call ||
        saved[REG_RIP] + 2 == (long)after_checked_call)
        faults += saved[REG_RSI] != arguments_in_use[1] || saved[REG_RDX] != arguments_in_use[2];
}
#else
static FRAME long checked_call(long number, const long arguments[6])
{
    volatile long *beneath;
    __asm__ volatile("sub %0, sp, %1" : "=r"(beneath) : "i"(8 * WATCHED_WORDS));
    for (long i = 0; i < WATCHED_WORDS; i++)
        beneath[i] = ~i;
    arguments_in_use = arguments;
    register long result __asm__("x0") = arguments[0], second __asm__("x1") = arguments[1],
                         third __asm__("x2") = arguments[2], fourth __asm__("x3") = arguments[3],
                         fifth __asm__("x4") = arguments[4], sixth __asm__("x5") = arguments[5],
                         falsified_at_stops __asm__("x7") = ~number, called __asm__("x8") = number;
    __asm__ volatile("svc #0\nafter_checked_call:"
                     : "+r"(result), "+r"(second), "+r"(third), "+r"(fourth), "+r"(fifth),
                       "+r"(sixth), "+r"(falsified_at_stops), "+r"(called)
                     :
                     : "memory");
    long returned = result; /* a call would take x0 */
    bool kept = second == arguments[1] && third == arguments[2] && fourth == arguments[3] &&
                fifth == arguments[4] && sixth == arguments[5] && falsified_at_stops == ~number &&
                called == number;
    for (long i = 0; i < WATCHED_WORDS; i++)
        kept &= beneath[i] == ~i;
    faults += !kept;
    return returned;
}

static inline void check_context(const ucontext_t *context)
{
    const mcontext_t *saved = &context->uc_mcontext;
    if (saved->pc == (uintptr_t)after_checked_call ||
        saved->pc + 4 == (uintptr_t)after_checked_call)
        faults += (long)saved->regs[1] != arguments_in_use[1] ||
                  (long)saved->regs[2] != arguments_in_use[2];
}
#endif

static inline void count_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    check_context(context);
    handled++;
}

/* For the calling thread, whose own stack the handler leaves alone. */
static inline void handle(int number, int flags)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = count_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | flags};
    sigaction(number, &action, NULL);
}

static char **words;

/* Whether the command line has this word. */
static inline bool given(const char *word)
{
    for (char **each = words + 1; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}
