add_layer(aggregate base dep::jansson dep::zlib Threads::Threads m)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
# In the order of their names, which is the order in which rules are tried.
file(GLOB rules CONFIGURE_DEPENDS rules/builtin/*.rules)
embed_text(aggregate builtin_rules ${rules})

file(GLOB styles CONFIGURE_DEPENDS formats/html/style/*.css)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS formats/html/page/*.js)
embed_text(aggregate page_markup formats/html/page/page.html)
embed_text(aggregate page_style ${styles})
embed_text(aggregate page_script ${scripts})
