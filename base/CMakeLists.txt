add_layer(base dep::uthash dep::libiberty)

include(CheckLibraryExists)
check_library_exists(${iberty_LIBRARY} rust_demangle_callback "" HAVE_RUST_DEMANGLE_CALLBACK)
if(HAVE_RUST_DEMANGLE_CALLBACK)
  target_compile_definitions(base PUBLIC HAVE_RUST_DEMANGLE_CALLBACK)
endif()
