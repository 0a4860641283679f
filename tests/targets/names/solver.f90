! Waits in a module's procedure.
module solver
contains
  subroutine relax()
    print '(a)', 'ready'
    flush(6)
    call sleep(3600)
    print *, 'woke'
  end subroutine
end module

program driver
  use solver
  call relax()
end program
