# The library that --origins preloads. It runs inside other people's programs, so it has no
# sanitizers and uses no symbol that is glibc's alone. Each wrapper keeps its frame, which names
# the call.
add_library(stackshot-origins MODULE notes.c wrappers.c)
target_include_directories(stackshot-origins PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(stackshot-origins PRIVATE _GNU_SOURCE)
target_compile_options(stackshot-origins PRIVATE -Wall -Wextra -Wshadow -U_FORTIFY_SOURCE
                       -U_FILE_OFFSET_BITS -U_TIME_BITS -fno-sanitize=all -fvisibility=hidden
                       -fno-builtin -fno-optimize-sibling-calls -fasynchronous-unwind-tables
                       $<$<BOOL:${STACKSHOT_WERROR}>:-Werror>)
target_link_options(stackshot-origins PRIVATE -fno-sanitize=all LINKER:-z,now)
# Linked against libc, it would ask for dlsym@GLIBC_2.34, and no program on an older glibc would
# start. So its symbols have no versions, and it names libdl, where dlsym was before then.
target_link_options(stackshot-origins PRIVATE -nodefaultlibs LINKER:--no-as-needed)
find_file(libdl_LIBRARY libdl.so.2 PATHS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH)
if(libdl_LIBRARY)
  target_link_libraries(stackshot-origins PRIVATE ${libdl_LIBRARY})
endif()
set_target_properties(stackshot-origins PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/lib/stackshot)
add_dependencies(stackshot stackshot-origins)
install(TARGETS stackshot-origins LIBRARY DESTINATION lib/stackshot)
