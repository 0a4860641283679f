add_layer(sampler base dep::libunwind dep::elfutils dep::liblzma dep::zlib
          ${CMAKE_DL_LIBS} Threads::Threads rt m)

include(${PROJECT_SOURCE_DIR}/cmake/SyscallNames.cmake)
write_syscall_names(${CMAKE_CURRENT_BINARY_DIR}/syscall_names.inc)
target_include_directories(sampler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
