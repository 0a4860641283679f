// Locks inside C++ objects, for the symbolizer's unit tests.
#include <array>
#include <mutex>
#include <shared_mutex>

namespace store
{
struct Guarded {
    long version;
    std::shared_mutex guard;
};
struct Table : Guarded {
    std::array<std::mutex, 4> stripes;
};
Table table;
} // namespace store

extern "C" void *const places[] = {&store::table.stripes[2], (char *)&store::table.guard + 8};
