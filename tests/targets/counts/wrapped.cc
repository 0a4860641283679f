// Takes locks through the standard library, whose wrappers are functions unless it is optimized.
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>

std::mutex stock;
std::shared_mutex prices;
std::condition_variable restocked;

struct Account {
    std::mutex mutex;
};

void buy()
{
    std::lock_guard<std::mutex> guard(stock);
}

void sell()
{
    std::unique_lock<std::mutex> guard(stock);
    restocked.wait_for(guard, std::chrono::microseconds(1));
}

void quote()
{
    std::shared_lock<std::shared_mutex> guard(prices);
}

void transfer(Account &from, Account &to)
{
    std::lock_guard<std::mutex> one(from.mutex);
    std::lock_guard<std::mutex> other(to.mutex);
}

void transfer_safely(Account &from, Account &to)
{
    std::scoped_lock both(from.mutex, to.mutex);
}

int main()
{
    for (int i = 0; i < 30; i++) {
        buy();
        if (i % 3 == 0)
            sell();
        quote();
    }
    auto accounts = std::make_unique<Account[]>(4);
    for (int i = 0; i < 2; i++) {
        transfer(accounts[i], accounts[!i]);
        transfer_safely(accounts[2 + i], accounts[2 + !i]);
    }
}
