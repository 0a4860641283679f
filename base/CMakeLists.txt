add_layer(base dep::uthash)
