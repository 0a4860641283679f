"""A rank that loads the MPI library named on its command line only once it is running."""
import ctypes
import subprocess
import sys

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
subprocess.run(["sleep", "0.3"], check=True)
mpi.MPI_Finalize()
