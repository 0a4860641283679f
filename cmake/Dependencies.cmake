# Finds each library as the target dep::NAME, or says which package has it.

function(require_library name)
  cmake_parse_arguments(ARG "" "HEADER;APT;DNF" "LIBRARIES" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${ARG_HEADER})
  set(found ${${name}_INCLUDE_DIR})
  set(paths "")
  foreach(library ${ARG_LIBRARIES})
    find_library(${library}_LIBRARY ${library})
    list(APPEND paths ${${library}_LIBRARY})
    if(NOT ${library}_LIBRARY)
      set(found FALSE)
    endif()
  endforeach()
  if(NOT found)
    message(FATAL_ERROR "${name} is missing. Install it with one of:\n"
                        "  apt install ${ARG_APT}\n  dnf install ${ARG_DNF}")
  endif()
  add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(dep::${name} INTERFACE ${paths})
endfunction()

find_package(Threads REQUIRED)
require_library(libunwind HEADER libunwind-ptrace.h LIBRARIES unwind-ptrace unwind-generic
                APT libunwind-dev DNF libunwind-devel)
require_library(elfutils HEADER elfutils/libdw.h LIBRARIES dw elf
                APT "libdw-dev libelf-dev" DNF elfutils-devel)
require_library(libiberty HEADER libiberty/demangle.h LIBRARIES iberty
                APT libiberty-dev DNF binutils-devel)
require_library(liblzma HEADER lzma.h LIBRARIES lzma APT liblzma-dev DNF xz-devel)
require_library(jansson HEADER jansson.h LIBRARIES jansson APT libjansson-dev DNF jansson-devel)
require_library(zlib HEADER zlib.h LIBRARIES z APT zlib1g-dev DNF zlib-devel)
require_library(uthash HEADER uthash.h APT uthash-dev DNF uthash-devel)
