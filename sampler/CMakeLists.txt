add_layer(sampler base dep::libunwind dep::elfutils dep::libiberty dep::liblzma dep::zlib
          ${CMAKE_DL_LIBS} Threads::Threads rt m)
