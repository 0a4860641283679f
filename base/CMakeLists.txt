add_layer(base dep::uthash dep::libiberty)
