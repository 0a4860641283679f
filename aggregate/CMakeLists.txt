add_layer(aggregate base dep::jansson dep::zlib m)
