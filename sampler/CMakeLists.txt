# libiberty has an xmalloc and its kin too, so the linker must meet base's first. CMake would move
# the target `base` to the end, but leaves a file where it stands.
add_layer(sampler base $<TARGET_FILE:base> dep::libunwind dep::elfutils dep::libiberty dep::liblzma
          dep::zlib ${CMAKE_DL_LIBS} Threads::Threads rt m)
