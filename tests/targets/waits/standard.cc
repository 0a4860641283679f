// One thread in each wait of the C++ library, for ever. Each is named after its wait.
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <future>
#include <iostream>
#include <latch>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>

#include <unistd.h>

template <typename Wait> static void start(const char *name, Wait wait)
{
    std::thread([=] {
        pthread_setname_np(pthread_self(), name);
        wait();
        std::cout << name << " returned" << std::endl;
    }).detach();
}

int main()
{
    std::mutex mutex, own;
    std::recursive_mutex recursive;
    std::timed_mutex timed;
    std::shared_mutex shared;
    std::condition_variable never;
    std::atomic<int> two{2}; // the value of a contended mutex's word
    std::latch latch{2};
    std::barrier barrier{2};
    std::counting_semaphore<> semaphore{0};
    std::promise<int> promise;
    std::scoped_lock held(mutex, recursive, timed, shared);

    start("mutex", [&] { mutex.lock(); });
    start("recursive", [&] { recursive.lock(); });
    start("timed", [&] { (void)timed.try_lock_for(std::chrono::hours(24)); });
    start("reader", [&] { shared.lock_shared(); });
    start("writer", [&] { shared.lock(); });
    start("condition", [&] {
        std::unique_lock lock(own);
        never.wait(lock, [] { return false; });
    });
    start("atomic", [&] { two.wait(2); });
    start("latch", [&] { latch.wait(); });
    start("barrier", [&] { barrier.arrive_and_wait(); });
    start("semaphore", [&] { semaphore.acquire(); });
    start("future", [&] { promise.get_future().wait(); });
    std::cout << "ready" << std::endl;
    std::cin.get();
    _exit(0);
}
