"""Threads for a core file or a dump to find: one in a queue, one at a lock, and the main one."""
import queue
import sys
import threading

ledger = threading.Lock()


def consume():
    queue.Queue().get()


def audit():
    with ledger:
        pass


def serve():
    with ledger:
        for function in (consume, audit):
            threading.Thread(target=function, name=function.__name__, daemon=True).start()
        print("ready", flush=True)
        sys.stdin.readline()


serve()
