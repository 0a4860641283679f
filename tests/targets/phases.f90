! Names a phase from Fortran, as docs/comparing.md shows.
program stepper
  use iso_c_binding
  interface
    subroutine set_phase(name) bind(c)
      import
      character(kind=c_char) :: name(*)
    end subroutine
  end interface
  call set_phase("assemble" // c_null_char)
  print '(a)', "ready"
  flush(6)
  read (*, *)
end program
