/* kinds KIND: four threads fight for one lock of that kind. Without a KIND, it lists them. */
#include "tests/targets/locks/timed.h"

#include <absl/synchronization/mutex.h>
#include <atomic>
#include <boost/thread/mutex.hpp>
#include <boost/thread/shared_mutex.hpp>
#include <condition_variable>
#include <cstring>
#include <linux/futex.h>
#include <mutex>
#include <oneapi/tbb/mutex.h>
#include <oneapi/tbb/spin_mutex.h>
#include <semaphore>
#include <sys/eventfd.h>
#include <sys/syscall.h>

static void futex(std::atomic<int> *word, int operation, int value)
{
    syscall(SYS_futex, word, operation, value, nullptr, nullptr, 0);
}

struct Abseil {
    absl::Mutex mutex;
    void lock()
    {
        mutex.Lock();
    }
    void unlock()
    {
        mutex.Unlock();
    }
};

struct FutexLock {
    std::atomic<int> word;
    FRAME void lock()
    {
        while (word.exchange(1))
            futex(&word, FUTEX_WAIT_PRIVATE, 1);
    }
    FRAME void unlock()
    {
        word = 0;
        futex(&word, FUTEX_WAKE_PRIVATE, 1);
    }
};

struct SemaphoreLock {
    std::binary_semaphore free{1};
    FRAME void lock()
    {
        free.acquire();
    }
    FRAME void unlock()
    {
        free.release();
    }
};

struct ConditionLock {
    std::mutex mutex;
    std::condition_variable freed;
    bool held;
    FRAME void lock()
    {
        std::unique_lock guard(mutex);
        freed.wait(guard, [this] { return !held; });
        held = true;
    }
    FRAME void unlock()
    {
        std::lock_guard guard(mutex);
        held = false;
        freed.notify_one();
    }
};

struct DescriptorLock {
    int token = eventfd(1, 0);
    FRAME void lock()
    {
        eventfd_t value;
        CHECK(!eventfd_read(token, &value));
    }
    FRAME void unlock()
    {
        CHECK(!eventfd_write(token, 1));
    }
};

enum Backoff {
    NONE,
    YIELD,
    SLEEP
};

template <Backoff backoff> struct FlagLock {
    std::atomic_flag held;
    FRAME void lock()
    {
        while (held.test_and_set()) {
            if (backoff == YIELD)
                sched_yield();
            if (backoff == SLEEP)
                usleep(100);
        }
    }
    void unlock()
    {
        held.clear();
    }
};

template <class Lock> Lock table_lock;

template <class Lock> FRAME void *serve(void *)
{
    for (;;) {
        burn(20000);
        TIMED(table_lock<Lock>.lock());
        burn(200000);
        TIMED(table_lock<Lock>.unlock());
    }
}

static const struct {
    const char *name;
    void *(*serve)(void *);
} kinds[] = {
    {"abseil", serve<Abseil>},
    {"tbb", serve<tbb::mutex>},
    {"tbb-spin", serve<tbb::spin_mutex>},
    {"boost", serve<boost::mutex>},
    {"boost-shared", serve<boost::shared_mutex>},
    {"futex", serve<FutexLock>},
    {"semaphore", serve<SemaphoreLock>},
    {"condition", serve<ConditionLock>},
    {"eventfd", serve<DescriptorLock>},
    {"bare-spin", serve<FlagLock<NONE>>},
    {"yield", serve<FlagLock<YIELD>>},
    {"sleep", serve<FlagLock<SLEEP>>},
};

int main(int count, char **arguments)
{
    for (const auto &kind : kinds) {
        if (count < 2)
            puts(kind.name);
        else if (!strcmp(arguments[1], kind.name))
            return contend_and_answer(kind.serve, own_waited_ns);
    }
    return count > 1;
}
