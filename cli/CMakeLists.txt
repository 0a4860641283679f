add_layer(cli sampler aggregate)

add_executable(stackshot main.c)
target_link_libraries(stackshot PRIVATE cli)
set_target_properties(stackshot PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
