"""Threads that wait in many kinds of frames. Each line of input is answered with Python's own
account of them. Runs on 3.6 and later; with the argument "fork", in a child."""
import asyncio
import concurrent.futures
import ctypes
import json
import os
import queue
import sys
import threading
import time

LIBC = ctypes.CDLL(None)
mutex, recursive = threading.Lock(), threading.RLock()


def in_lock():
    with mutex:
        pass


def in_rlock():
    recursive.acquire()


def in_queue():
    queue.Queue().get()


def in_simple_queue():
    getattr(queue, "SimpleQueue", queue.Queue)().get()


def in_event():
    threading.Event().wait()


def in_condition():
    condition = threading.Condition()
    with condition:
        condition.wait()


def in_join():
    threading.main_thread().join()


def in_generator():
    def inner():
        yield time.sleep(9999)

    def outer():
        yield from inner()

    return sum(value for value in outer())


def in_coroutine():
    def blocking_helper():
        time.sleep(9999)

    async def fetch():
        await asyncio.sleep(0)
        blocking_helper()

    async def serve():
        await fetch()

    asyncio.new_event_loop().run_until_complete(serve())


def in_recursion(depth=900):
    return in_recursion(depth - 1) if depth else time.sleep(9999)


def in_callback():
    def compare(left, right):
        time.sleep(9999)

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    LIBC.qsort((ctypes.c_int * 2)(), 2, 4, callback)


class Größe:
    def __init__(self):
        self.計算()

    def 計算(self):
        𠀀()


def 𠀀():
    # Far down a file with a strange name, past what one step of a line table can span.
    source = "x = 1\n" * 400 + "\n" * 300 + "time.sleep(9999)"
    exec(compile(source, "/no/where/é\x1b[0m.py", "exec"))


def write():
    """Named like a function of the C library."""
    time.sleep(9999)


def frames_of(frame):
    while frame:
        code = frame.f_code
        yield [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        frame = frame.f_back


def main():
    mutex.acquire()
    recursive.acquire()
    scenes = [scene for name, scene in globals().items() if name.startswith("in_")]
    for scene in scenes + [Größe, write]:
        threading.Thread(target=scene, name="the " + scene.__name__, daemon=True).start()
    pool = concurrent.futures.ThreadPoolExecutor(1, "pool")
    pool.submit(int).result()
    print("ready", os.getpid(), flush=True)
    for _ in sys.stdin:
        frames = sys._current_frames()
        print(json.dumps({thread.name: list(frames_of(frames[thread.ident]))
                          for thread in threading.enumerate()}), flush=True)
    os._exit(0)


def forked():
    if os.fork():
        os.wait()
    else:
        main()


if sys.argv[1:] == ["fork"]:
    # The child's first thread is then not the one that Python began with.
    forker = threading.Thread(target=forked)
    forker.start()
    forker.join()
else:
    main()
