# Finds each library as the target dep::NAME, or says which package has it.

# All that is missing is named at once, by the next call of check_libraries.
function(require_library name)
  cmake_parse_arguments(ARG "" "HEADER;APT;DNF" "LIBRARIES;HINTS" ${ARGN})
  add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
  set(found TRUE)
  if(ARG_HEADER)
    find_path(${name}_INCLUDE_DIR ${ARG_HEADER})
    set(found ${${name}_INCLUDE_DIR})
    target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  endif()
  foreach(library ${ARG_LIBRARIES})
    find_library(${library}_LIBRARY ${library} HINTS ${ARG_HINTS})
    target_link_libraries(dep::${name} INTERFACE ${${library}_LIBRARY})
    if(NOT ${library}_LIBRARY)
      set(found FALSE)
    endif()
  endforeach()
  if(NOT found)
    set(missing ${missing} ${name} PARENT_SCOPE)
    set(missing_apt "${missing_apt} ${ARG_APT}" PARENT_SCOPE)
    set(missing_dnf "${missing_dnf} ${ARG_DNF}" PARENT_SCOPE)
  endif()
endfunction()

function(check_libraries)
  if(missing)
    list(JOIN missing ", " names)
    message(FATAL_ERROR "Missing: ${names}. Install with one of:\n"
                        "  apt install${missing_apt}\n  dnf install${missing_dnf}\n"
                        "On RHEL and its kin, dnf needs the CRB (or PowerTools) and EPEL repositories, "
                        "which contrib/setup.sh sees to.\n"
                        "Without root, see docs/install.md.")
  endif()
endfunction()

# conda-forge's libiberty is among the compiler's own libraries.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libiberty.a OUTPUT_VARIABLE iberty
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
get_filename_component(iberty_folder "${iberty}" DIRECTORY)

find_package(Threads REQUIRED)
require_library(libunwind HEADER libunwind-ptrace.h LIBRARIES unwind-ptrace unwind-generic
                APT libunwind-dev DNF libunwind-devel)
require_library(elfutils HEADER elfutils/libdw.h LIBRARIES dw elf
                APT "libdw-dev libelf-dev" DNF elfutils-devel)
require_library(libiberty LIBRARIES iberty HINTS ${iberty_folder}
                APT libiberty-dev DNF binutils-devel)
require_library(liblzma HEADER lzma.h LIBRARIES lzma APT liblzma-dev DNF xz-devel)
require_library(jansson HEADER jansson.h LIBRARIES jansson APT libjansson-dev DNF jansson-devel)
require_library(zlib HEADER zlib.h LIBRARIES z APT zlib1g-dev DNF zlib-devel)
require_library(uthash HEADER uthash.h APT uthash-dev DNF uthash-devel)
check_libraries()
