# The libraries that --origins and --count-locks preload. They run inside other people's programs,
# so they have no sanitizers and need no symbol that is glibc's alone.
include(CheckCCompilerFlag)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64) # where atomics are otherwise calls into libgcc
  check_c_compiler_flag(-mno-outline-atomics CAN_INLINE_ATOMICS)
endif()

function(add_preloaded name)
  set(target stackshot-${name})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${target} MODULE loader.c ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  # Each wrapper keeps its frame, which names the call.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -U_FORTIFY_SOURCE
                         -U_FILE_OFFSET_BITS -U_TIME_BITS -fno-sanitize=all -fvisibility=hidden
                         -fno-optimize-sibling-calls -fasynchronous-unwind-tables
                         $<$<BOOL:${CAN_INLINE_ATOMICS}>:-mno-outline-atomics>
                         $<$<BOOL:${STACKSHOT_WERROR}>:-Werror>)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:-z,now)
  # Linked against libc, it would ask for dlsym@GLIBC_2.34, and no program on an older glibc would
  # start. So it asks for no versions, and names the libraries where its symbols were before then.
  target_link_options(${target} PRIVATE -nodefaultlibs LINKER:--no-as-needed)
  foreach(needed ${ARGN})
    find_file(${needed}_PATH ${needed} PATHS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH)
    if(${needed}_PATH)
      target_link_libraries(${target} PRIVATE ${${needed}_PATH})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                        ${PROJECT_BINARY_DIR}/lib/stackshot)
  add_dependencies(stackshot ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/stackshot)
endfunction()

add_preloaded(origins libdl.so.2)
target_compile_options(stackshot-origins PRIVATE -fno-builtin)

add_preloaded(locks libdl.so.2 libpthread.so.0)
set(versions ${CMAKE_CURRENT_SOURCE_DIR}/locks/versions.map)
target_include_directories(stackshot-locks SYSTEM PRIVATE ${elfutils_INCLUDE_DIR}) # for dwarf.h
target_compile_options(stackshot-locks PRIVATE -O2 -fno-tree-vectorize) # quick in any build
target_link_options(stackshot-locks PRIVATE LINKER:--version-script=${versions})
set_target_properties(stackshot-locks PROPERTIES LINK_DEPENDS ${versions})
