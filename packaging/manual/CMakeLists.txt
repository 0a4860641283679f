# The man page and the completions: templates, filled from the tables that --help is made from.

add_executable(fill_template main.c man.c shells.c)
target_link_libraries(fill_template PRIVATE cli)
add_custom_target(manual ALL)

function(install_filled template folder name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${output} DEPENDS fill_template ${template} VERBATIM
                     COMMAND fill_template ${CMAKE_CURRENT_SOURCE_DIR}/${template} ${output})
  target_sources(manual PRIVATE ${output})
  install(FILES ${output} DESTINATION ${folder})
endfunction()

install_filled(stackshot.1.in share/man/man1 stackshot.1)
install_filled(stackshot.bash.in share/bash-completion/completions stackshot)
install_filled(_stackshot.in share/zsh/site-functions _stackshot)
