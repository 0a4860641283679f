# embed_text(TARGET SYMBOL FILE...) gives TARGET `const char SYMBOL[]`: the files' bytes and a zero.
# The build runs this same file as a script, to write the C source.

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(input ${INPUTS})
    file(READ "${input}" more HEX)
    string(APPEND hex "${more}")
  endforeach()
  string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," bytes "${hex}")
  file(WRITE "${OUTPUT}" "const char ${SYMBOL}[] = {\n${bytes}0};\n")
  return()
endif()

set(EMBED_SCRIPT "${CMAKE_CURRENT_LIST_FILE}")

function(embed_text target symbol)
  foreach(file IN LISTS ARGN)
    get_filename_component(input "${file}" ABSOLUTE)
    list(APPEND inputs "${input}")
  endforeach()
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  add_custom_command(OUTPUT "${output}" DEPENDS ${inputs} "${EMBED_SCRIPT}" VERBATIM
                     COMMAND "${CMAKE_COMMAND}" "-DINPUTS=${inputs}" "-DOUTPUT=${output}"
                             -DSYMBOL=${symbol} -P "${EMBED_SCRIPT}")
  target_sources(${target} PRIVATE "${output}")
endfunction()
