/* Threads that share one jemalloc arena without a cache. jemalloc times their waits. */
#include "tests/targets/locks/timed.h"

#include <jemalloc/jemalloc.h>

const char *malloc_conf = "narenas:1,tcache:false";

static void *allocate(void *unused)
{
    for (;;) {
        void *volatile block = malloc(64);
        free(block);
    }
    return unused;
}

static int64_t counted_ns(void)
{
    uint64_t epoch = 1, total = 0, part;
    size_t size = sizeof part;
    CHECK(!mallctl("epoch", NULL, NULL, &epoch, sizeof epoch));
    for (int bin = 0; bin < 8; bin++) {
        char name[64];
        snprintf(name, sizeof name, "stats.arenas.0.bins.%d.mutex.total_wait_time", bin);
        CHECK(!mallctl(name, &part, &size, NULL, 0));
        total += part;
    }
    return (int64_t)total;
}

int main(void)
{
    return contend_and_answer(allocate, counted_ns);
}
