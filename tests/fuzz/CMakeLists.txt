# Each fuzz_NAME.c is a libFuzzer program, and a short seeded CTest run from seeds/NAME/.
# A harness whose inputs are slow or quick sets its own count with a comment: "fuzz runs: 5000".
# NAME.dict, if there is one, is its dictionary.

file(GLOB harnesses CONFIGURE_DEPENDS fuzz_*.c)
add_custom_target(fuzzers)
foreach(source ${harnesses})
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "^fuzz_" "" name ${program})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE sampler aggregate)
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${program})

  set(runs 20000)
  file(STRINGS ${source} wish REGEX "fuzz runs: [0-9]+")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  if(wish MATCHES "fuzz runs: ([0-9]+)")
    set(runs ${CMAKE_MATCH_1})
  endif()
  set(options -seed=1 -runs=${runs} -timeout=20)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
    list(APPEND options -dict=${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
  endif()

  # libFuzzer adds what it finds to its first folder. An empty one makes each run start alike.
  add_test(NAME fuzz/${name}
           COMMAND sh -c "rm -rf corpus-${name} && mkdir corpus-${name} && exec \"$@\"" sh
                   $<TARGET_FILE:${program}> ${options} corpus-${name}
                   ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz TIMEOUT 120)
endforeach()
