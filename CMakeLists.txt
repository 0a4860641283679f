cmake_minimum_required(VERSION 3.16)
project(stackshot VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Kind of build" FORCE)
endif()
option(BUILD_TESTING "Build the tests, which need cmocka and Python" ON)
option(STACKSHOT_WERROR "Make warnings errors" OFF)
option(STACKSHOT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(STACKSHOT_FUZZ "Build the libFuzzer harnesses too, which needs clang; implies sanitizers" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)

# What all of stackshot's own code is built with.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(settings INTERFACE _GNU_SOURCE STACKSHOT_VERSION="${PROJECT_VERSION}")
target_compile_options(settings INTERFACE -Wall -Wextra -Wshadow -Wstrict-prototypes
                       -Wmissing-prototypes $<$<BOOL:${STACKSHOT_WERROR}>:-Werror>)
if(STACKSHOT_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "STACKSHOT_FUZZ needs clang: configure a new folder with CC=clang")
  endif()
  target_compile_options(settings INTERFACE -fsanitize=fuzzer-no-link)
endif()
if(STACKSHOT_SANITIZE OR STACKSHOT_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(settings INTERFACE ${sanitizers})
  target_link_options(settings INTERFACE ${sanitizers})
endif()

# A layer is a library made of every C file in the current folder and below.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC settings ${ARGN})
endfunction()

add_subdirectory(base)
add_subdirectory(sampler)
add_subdirectory(aggregate)
add_subdirectory(cli)
add_subdirectory(origins)
add_subdirectory(contrib)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
