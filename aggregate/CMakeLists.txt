add_layer(aggregate base dep::jansson dep::zlib m)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
embed_text(aggregate builtin_rules rules/builtin.rules)
