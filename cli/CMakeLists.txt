add_layer(cli sampler aggregate)
