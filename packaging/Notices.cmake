# Runs while packaging. Puts into `folder` the copyright file of each of `packages`, the licences
# that those refer to, and a list of the source packages that they were built from. `root` is
# the sysroot of a cross build.

set(destination ${CMAKE_INSTALL_PREFIX}/${folder})
foreach(package ${packages})
  set(notice ${root}/usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${notice})
    message(FATAL_ERROR "${notice} is missing, and the package may not go without it. "
                        "Make packages on Debian or Ubuntu, from their own libraries.")
  endif()
  get_filename_component(notice ${notice} REALPATH)
  file(INSTALL ${notice} DESTINATION ${destination} RENAME ${package}.txt)
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z]+(-[0-9](\\.[0-9])?)?" cited "${text}")
  foreach(licence ${cited})
    if(EXISTS ${licence})
      get_filename_component(licence ${licence} REALPATH)
      file(INSTALL ${licence} DESTINATION ${destination})
    endif()
  endforeach()
endforeach()

# libiberty's notice names this licence without its path.
file(INSTALL /usr/share/common-licenses/LGPL-2.1 DESTINATION ${destination})

execute_process(COMMAND dpkg-query --admindir=${root}/var/lib/dpkg --show
                        "--showformat=\${source:Package}=\${source:Version}\n"
                        ${packages} COMMAND sort -u
                OUTPUT_FILE $ENV{DESTDIR}${destination}/SOURCES)
