# CPack reads this once for each kind of package, to learn which components go into it.

if(CPACK_GENERATOR STREQUAL DEB)
  set(components Unspecified ${CPACK_STACKSHOT_DEB_COMPONENTS})
elseif(EXISTS ${CPACK_STACKSHOT_BUILD}/packaging/stackshot)
  set(components Unspecified static)
else()
  message(FATAL_ERROR "The tarball needs the static stackshot: build with -DSTACKSHOT_STATIC=ON")
endif()

set(CPACK_INSTALL_CMAKE_PROJECTS "")
foreach(component ${components})
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_STACKSHOT_BUILD} stackshot ${component} /)
endforeach()
