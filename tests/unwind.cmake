# The unwinder's benchmark, and the libraries that its unit tests load.

add_executable(unwind_bench bench/unwind_bench.c)
target_link_libraries(unwind_bench PRIVATE unit_support)

# Further arguments are the compiler and its flags. Sanitizers would change the code under test.
function(add_loaded_library test name source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/targets/unwind/${source})
  add_custom_command(OUTPUT ${name}.so DEPENDS ${source} targets/unwind/shapes.h VERBATIM
                     COMMAND ${ARGN} -shared -fPIC -I${PROJECT_SOURCE_DIR} ${source} -o ${name}.so)
  target_sources(${test} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.so)
  target_compile_definitions(${test} PRIVATE BUILT_DIR="${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(${test} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(branch_protection -mbranch-protection=standard)
else()
  set(branch_protection -fcf-protection)
endif()
foreach(compiler gcc clang)
  find_program(${compiler}_PROGRAM ${compiler})
  if(${compiler}_PROGRAM)
    set(command shapes.c ${${compiler}_PROGRAM} -fno-omit-frame-pointer)
    add_loaded_library(test_unwind_infer shapes_${compiler}_O0 ${command} -O0)
    add_loaded_library(test_unwind_infer shapes_${compiler}_O2 ${command} -O2)
    add_loaded_library(test_unwind_infer shapes_${compiler}_hardened ${command} -O2
                       -fstack-clash-protection ${branch_protection} -fstack-protector-strong)
  endif()
endforeach()

foreach(name plugin_a plugin_b)
  set(command plugin.c ${CMAKE_C_COMPILER} -O2 -DNAME=${name})
  add_loaded_library(test_unwind_space ${name} ${command} -Wl,--build-id)
  add_loaded_library(test_unwind_space ${name}_no_id ${command} -Wl,--build-id=none)
endforeach()
