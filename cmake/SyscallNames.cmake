# Writes an array initializer of system call names, from this machine's kernel headers.

function(write_syscall_names output)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/syscall_probe.c)
  file(WRITE ${probe} "#include <sys/syscall.h>\n")
  execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E ${probe} OUTPUT_VARIABLE macros)
  string(REGEX MATCHALL "#define __NR_[a-z0-9_]+ " definitions "${macros}")
  list(FILTER definitions EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall) ")
  if(NOT definitions)
    message(FATAL_ERROR "The kernel's headers are missing. Install them with one of:\n"
                        "  apt install linux-libc-dev\n  dnf install kernel-headers")
  endif()
  list(TRANSFORM definitions REPLACE "#define __NR_([a-z0-9_]+) " "[__NR_\\1] = \"\\1\",\n")
  string(CONCAT text ${definitions})
  file(GENERATE OUTPUT ${output} CONTENT "${text}")
endfunction()
