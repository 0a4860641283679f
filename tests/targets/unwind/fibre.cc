// Spins on a fibre of Boost.Context.
#include "tests/targets/unwind/chain.h"

#include <boost/context/fiber.hpp>

int main()
{
    boost::context::fiber fibre{[](boost::context::fiber &&caller) {
        outer();
        return std::move(caller);
    }};
    std::move(fibre).resume();
}
