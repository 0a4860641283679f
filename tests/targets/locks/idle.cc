/* Threads that wait in ways that resemble a lock's, and are on none. With "stuck", two are. */
#include "tests/targets/target.h"

#include <absl/synchronization/mutex.h>
#include <atomic>
#include <latch>
#include <linux/futex.h>
#include <mutex>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <semaphore>
#include <sys/syscall.h>
#include <thread>

static absl::Mutex first, second;
static std::atomic<int> work_flag{2};

template <class Body> static void start(Body body)
{
    std::thread(body).detach();
}

/* Its word is a locked mutex's, and its threads wake and wait again, as at a lock. */
FRAME static void next_job()
{
    syscall(SYS_futex, &work_flag, FUTEX_WAIT_PRIVATE, 2, nullptr, nullptr, 0);
    NO_TAIL_CALL();
}

FRAME static void with_lock(void (*callback)())
{
    static std::mutex mutex;
    std::lock_guard guard(mutex);
    callback();
}

FRAME static void wait_for_block()
{
    usleep(1000);
    NO_TAIL_CALL();
}

FRAME static void take_both(absl::Mutex *one, absl::Mutex *other)
{
    static std::latch each_has_one{2};
    one->Lock();
    each_has_one.arrive_and_wait();
    other->Lock();
    NO_TAIL_CALL();
}

static void start_idlers()
{
    static tbb::global_control control(tbb::global_control::max_allowed_parallelism, 4);
    static tbb::task_arena arena(4);
    static tbb::concurrent_bounded_queue<int> queue;
    static std::latch never{2};
    static std::counting_semaphore<8> slots{0};
    static bool done;
    arena.execute([] { tbb::parallel_for(0, 16, [](int) { usleep(1000); }); });
    for (int i = 0; i < 2; i++) {
        start([] {
            int item;
            queue.pop(item);
        });
        start([] { never.wait(); });
        start([] { slots.acquire(); });
        start([] { first.LockWhen(absl::Condition(&done)); });
        start([] {
            for (;;)
                next_job();
        });
    }
    start([] {
        with_lock([] {
            for (;;)
                pause();
        });
    });
    start([] {
        for (;;) {
            wait_for_block();
            syscall(SYS_futex, &work_flag, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
        }
    });
}

int main(int count, char **)
{
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    if (count > 1) {
        start([] { take_both(&first, &second); });
        start([] { take_both(&second, &first); });
    } else {
        start_idlers();
    }
    say_ready();
    await_line();
    _exit(0);
}
