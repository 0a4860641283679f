# What is installed, and CPack's two packages. The folders are fixed, not GNUInstallDirs', since
# stackshot finds lib/stackshot from its own place.

set(doc share/doc/stackshot)

# Libraries outside the system's folders, such as conda's, are still found once installed.
set_target_properties(stackshot PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS stackshot RUNTIME DESTINATION bin COMPONENT dynamic)

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/contrib/stackshot_*.h)
install(FILES ${headers} DESTINATION include)
install(FILES ../README.md ../LICENSE DESTINATION ${doc})
install(DIRECTORY ../docs ../contrib DESTINATION ${doc}
        REGEX "/(CMakeLists\\.txt|setup\\.sh|install-packages\\.sh|__pycache__)$" EXCLUDE)

add_subdirectory(manual)
include(Packages.cmake)
