"""reuse_pid.py FIRST SECOND STACKSHOT...: in a pid namespace of its own, gives the pids of a
sampled program to another while stackshot is suspended. Fails if the second one notices."""
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def start_as(pid, program):
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
    process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    assert process.pid == pid
    return process


first = start_as(100, sys.argv[1])
sampler = subprocess.Popen([*sys.argv[3:], "-p", "100"], preexec_fn=os.setpgrp)
while not any(path.read_text() == "cpu-worker\n"
              for path in Path("/proc").glob("[0-9]*/task/*/comm")):
    time.sleep(0.002)
time.sleep(0.1)  # a process's start time has ticks of 10 ms
sampler.send_signal(signal.SIGTSTP)
os.waitid(os.P_PID, sampler.pid, os.WSTOPPED)
first.kill()
first.wait()
second = start_as(100, sys.argv[2])
sampler.send_signal(signal.SIGCONT)
assert sampler.wait() == 0
assert second.communicate(b"\n")[0].split()[1] == b"0"
