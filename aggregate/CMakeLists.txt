add_layer(aggregate base dep::jansson dep::zlib m)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
embed_text(aggregate builtin_rules rules/builtin.rules)

file(GLOB styles CONFIGURE_DEPENDS formats/html/style/*.css)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS formats/html/page/*.js)
embed_text(aggregate page_markup formats/html/page/page.html)
embed_text(aggregate page_style ${styles})
embed_text(aggregate page_script ${scripts})
