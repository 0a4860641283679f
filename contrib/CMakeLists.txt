add_executable(demo demo.c)
target_link_libraries(demo PRIVATE settings Threads::Threads)
set_target_properties(demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
