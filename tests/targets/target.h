/* What the small target programs share. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A function that stays a frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#ifndef F_OFD_SETLK /* before glibc 2.20 */
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38
#endif

/* After a call, keeps it from becoming a tail call. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

#define CHECK(condition)        \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            _exit(99);          \
        }                       \
    } while (0)

static inline void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* Returns when the test sends a line, or goes away. */
static inline void await_line(void)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
        continue;
}

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Computes in the caller's own frame, for about a nanosecond a round. */
static inline __attribute__((always_inline)) void burn(long rounds)
{
    for (unsigned long value = 1; rounds > 0; rounds--) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}
