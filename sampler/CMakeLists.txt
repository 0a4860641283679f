add_layer(sampler base dep::libunwind dep::elfutils dep::libiberty Threads::Threads rt m)
