"""Three threads compute, so two of them wait for the GIL. Two more wait for nothing."""
import queue
import sys
import threading


def compute():
    while True:
        sum(range(100))


for work in (queue.Queue().get, threading.Event().wait, compute, compute, compute):
    threading.Thread(target=work, daemon=True).start()
print("ready", *(thread.native_id for thread in threading.enumerate()), flush=True)
sys.stdin.readline()
