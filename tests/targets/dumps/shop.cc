/* A thread for each category, under names and arguments that are hard to read back from a dump. */
#include <condition_variable>
#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <poll.h>
#include <signal.h>
#include <string>
#include <thread>
#include <unistd.h>

#define FRAME __attribute__((noipa))

namespace shop
{
std::mutex till, queue;
std::condition_variable customers;
volatile unsigned long total;

template <class Key, class Value> struct Ledger {
    FRAME void operator()(const char *memo, const std::map<Key, Value> &)
    {
        std::lock_guard<std::mutex> guard(till);
        total = total + *memo;
    }
    FRAME bool operator<(const Ledger &) const
    {
        for (;;)
            total = total + 1;
    }
};

namespace
{
FRAME void serve(std::function<void(int)> greet)
{
    std::unique_lock<std::mutex> lock(queue);
    for (;; greet(1))
        customers.wait(lock);
}
} // namespace

template <class T> FRAME unsigned long watch(T timeout)
{
    for (;;)
        poll(nullptr, 0, timeout);
}

FRAME void on_bell(int)
{
    for (;;)
        sleep(1000);
}

template <class Work> void hire(const char *name, Work work)
{
    std::thread thread(work);
    pthread_setname_np(thread.native_handle(), name);
    thread.detach();
}
} // namespace shop

int main()
{
    using namespace shop;
    till.lock();
    signal(SIGUSR1, on_bell);
    auto book = [] { Ledger<int, unsigned long>()("paid) at a.c:1 \"#2 (", {}); };
    hire("clerk \"1\" (a)", book);
    hire("clerk 2", book);
    hire("counter", [] { return Ledger<int, char>() < Ledger<int, char>(); });
    hire("server", [] { serve([](int) {}); });
    hire("watchman", [] { watch(-1); });
    hire("porter", [] { raise(SIGUSR1); });
    puts("ready");
    fflush(stdout);
    char byte;
    return read(STDIN_FILENO, &byte, 1) < 0;
}
