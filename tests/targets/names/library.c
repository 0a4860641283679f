/* A library for the symbolizer's unit tests, which gives away addresses inside itself. */
#include "tests/targets/target.h"

struct shard {
    long hits;
    pthread_mutex_t mutex;
    pthread_cond_t ready;
};

struct pool {
    char label[24];
    struct shard shards[4];
    struct {
        int grid[2][3];
    };
    union {
        long whole;
        int halves[2];
    } either;
} pool;

void *const places[] = {&pool.shards[3].mutex, (char *)&pool.shards[1].ready + 40, &pool.grid[1][2],
                        &pool.either.halves[1]};

FRAME void *return_address(void)
{
    void *address = __builtin_return_address(0);
    __asm__ volatile("" : "+r"(address));
    return address;
}

static inline __attribute__((always_inline)) void *inner(void)
{
    void *address = return_address();
    NO_TAIL_CALL();
    return address;
}

static inline __attribute__((always_inline)) void *middle(void)
{
    return inner();
}

FRAME void *outer(void)
{
    return middle();
}

static FRAME void *hidden(void)
{
    return inner();
}

void *call_hidden(void)
{
    return hidden();
}
