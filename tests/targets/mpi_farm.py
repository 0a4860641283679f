"""mpi_farm.py busy|asleep SECONDS: a healthy task farm, whose workers run a solver or sleep."""
import os
import subprocess
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
world.barrier()
os.write(1, f"ready {world.rank} {os.getpid()}\n".encode())
while world.rank == 0:
    world.send("task", dest=1)
    world.recv(source=1)
while world.recv(source=0):
    if sys.argv[1] == "busy":
        subprocess.run(["timeout", sys.argv[2], "sha256sum", "/dev/zero"])
    else:
        time.sleep(float(sys.argv[2]))
    world.send("done", dest=0)
