# Each unit/test_*.c and each e2e/test_*.py is one CTest test.

require_library(cmocka HEADER cmocka.h LIBRARIES cmocka APT libcmocka-dev DNF libcmocka-devel)
check_libraries()
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)

file(GLOB support CONFIGURE_DEPENDS unit/support/*.c)
add_library(unit_support STATIC ${support})
target_link_libraries(unit_support PUBLIC cli sampler aggregate dep::cmocka)

file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64) # its tables are in x86-64's assembly
  list(FILTER units EXCLUDE REGEX "test_unwind_rules")
endif()
foreach(source ${units})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  target_compile_definitions(${name} PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  add_test(NAME unit/${name} COMMAND ${name})
  set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

file(GLOB suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  add_test(NAME e2e/${name} COMMAND Python3::Interpreter -B ${suite})
  set_tests_properties(e2e/${name} PROPERTIES LABELS e2e TIMEOUT 600
                       ENVIRONMENT STACKSHOT_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# It is long, and by its name would start last and run alone.
set_tests_properties(e2e/test_verdict PROPERTIES COST 1)
# A few points are too few to share with another suite's load, and a realtime thread shares nothing.
set_tests_properties(e2e/test_accuracy e2e/test_lammps e2e/test_short_lived e2e/test_realtime
                     PROPERTIES RUN_SERIAL ON)

if(STACKSHOT_FUZZ)
  add_subdirectory(fuzz)
endif()

include(unwind.cmake)

add_executable(generate_job bench/generate_job.c)
target_link_libraries(generate_job PRIVATE unit_support)
