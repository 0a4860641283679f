# The .deb and the static tarball. Both hold the component Unspecified, which is all but the
# executable, and add their own: see PerPackage.cmake.

# The notices of what is linked in, and the versions whose source goes with them. Only Debian and
# its kin keep them in a known place.
function(install_notices component)
  install(CODE "set(packages ${ARGN})\nset(folder ${doc}/licences)\nset(root \"${CMAKE_SYSROOT}\")"
          COMPONENT ${component} EXCLUDE_FROM_ALL)
  install(SCRIPT Notices.cmake COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

install_notices(deb libiberty-dev uthash-dev)
install(FILES ../LICENSE DESTINATION ${doc} RENAME copyright COMPONENT deb EXCLUDE_FROM_ALL)
# Debian's zsh looks here, and not in /usr/share/zsh/site-functions.
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/manual/_stackshot
        DESTINATION share/zsh/vendor-completions COMPONENT deb EXCLUDE_FROM_ALL)
set(CPACK_GENERATOR DEB)

if(STACKSHOT_STATIC)
  set(archives unwind-ptrace unwind-generic unwind dw elf iberty jansson lzma z zstd bz2)
  set(packages libunwind-dev libdw-dev libelf-dev libiberty-dev libjansson-dev liblzma-dev
               zlib1g-dev libzstd-dev libbz2-dev)
  get_target_property(cli_libraries cli LINK_LIBRARIES)
  if(cli_libraries MATCHES curses)
    list(APPEND archives ncursesw tinfo)
    list(APPEND packages libncurses-dev)
  endif()
  list(TRANSFORM archives REPLACE ".+" "lib\\0.a")
  list(JOIN packages " " apt)
  require_library(archives LIBRARIES ${archives} APT "${apt}"
                  DNF "(none: make the tarball on Debian or Ubuntu)")
  check_libraries()

  # The layers are named by file, so that their shared libraries do not come along.
  get_property(layers GLOBAL PROPERTY LAYERS)
  list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  get_target_property(libraries dep::archives INTERFACE_LINK_LIBRARIES)
  add_executable(stackshot-static ../cli/main.c static_loader.c)
  add_dependencies(stackshot-static ${layers})
  target_link_libraries(stackshot-static PRIVATE settings -Wl,--start-group ${files} ${libraries}
                        -Wl,--end-group Threads::Threads rt m)
  # glibc warns of each function that would load NSS modules from the machine it runs on. iconv
  # loads modules too; it is wrapped with nothing, so that a use of it fails to link.
  target_link_options(stackshot-static PRIVATE -static
                      LINKER:--fatal-warnings,--wrap=dlopen,--wrap=dlsym,--wrap=dlclose
                      LINKER:--wrap=iconv_open)
  set_target_properties(stackshot-static PROPERTIES OUTPUT_NAME stackshot)
  install(TARGETS stackshot-static RUNTIME DESTINATION bin COMPONENT static EXCLUDE_FROM_ALL)

  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
  string(REGEX REPLACE ".*/([0-9]+)/libgcc.a\n" "libgcc-\\1-dev" libgcc "${libgcc}")
  if(CMAKE_CROSSCOMPILING) # a package of the same source that the sysroot has
    set(libgcc libgcc-s1)
  endif()
  install_notices(static ${packages} uthash-dev libc6-dev ${libgcc})
  list(APPEND CPACK_GENERATOR TGZ)
endif()

set(CPACK_PACKAGE_VENDOR "The stackshot project")
set(CPACK_PACKAGE_CONTACT "The stackshot project" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "show where a running program's time goes")
set(CPACK_PACKAGE_DESCRIPTION
    "Looks at every thread's stack at random instants, and gives the shares of
lock wait, poll spin, syscalls and user code, each with a confidence interval
and the code behind it. It needs no root, no rebuild and no restart.")
set(CPACK_PACKAGE_FILE_NAME stackshot-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
if(CMAKE_CROSSCOMPILING) # dpkg-shlibdeps knows only this machine, so the program is the static one
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STACKSHOT_DEB_COMPONENTS deb static)
else()
  set(CPACK_STACKSHOT_DEB_COMPONENTS dynamic deb)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # These two are loaded on demand, where dpkg-shlibdeps cannot see them.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libzstd1)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
endif()
set(CPACK_STACKSHOT_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PerPackage.cmake)
include(CPack)
