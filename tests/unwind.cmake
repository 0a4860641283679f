# The unwinder's benchmark, and the libraries that its frame-pointer test loads.

add_executable(unwind_bench bench/unwind_bench.c)
target_link_libraries(unwind_bench PRIVATE unit_support)

set(shapes_source ${CMAKE_CURRENT_SOURCE_DIR}/targets/unwind/shapes.c)
set(shapes_O0 -O0)
set(shapes_O2 -O2)
set(shapes_hardened -O2 -fstack-clash-protection -fcf-protection -fstack-protector-strong)
foreach(compiler gcc clang)
  find_program(${compiler}_PROGRAM ${compiler})
  if(NOT ${compiler}_PROGRAM)
    continue()
  endif()
  foreach(build O0 O2 hardened)
    set(library shapes_${compiler}_${build}.so)
    add_custom_command(OUTPUT ${library} DEPENDS ${shapes_source} targets/unwind/shapes.h
                       COMMAND ${${compiler}_PROGRAM} ${shapes_${build}} -fno-omit-frame-pointer
                               -shared -fPIC -I${PROJECT_SOURCE_DIR} ${shapes_source} -o ${library})
    target_sources(test_unwind_infer PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${library})
  endforeach()
endforeach()
target_compile_definitions(test_unwind_infer PRIVATE SHAPES_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(test_unwind_infer PRIVATE ${CMAKE_DL_LIBS})
