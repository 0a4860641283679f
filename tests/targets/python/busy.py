"""One kind of trouble, named by the argument. Runs on 3.6 and later."""
import asyncio
import gc
import sys
import threading
import time


def crunch():
    while True:
        sum(range(20000))  # holds the GIL


def poll():
    while True:
        time.sleep(0.0001)  # wants the GIL


def gil():
    threading.Thread(target=poll, name="poller").start()
    print("ready", flush=True)
    crunch()


def collect():
    kept = [[] for _ in range(300000)]
    print("ready", flush=True)
    while kept:
        gc.collect()  # collects


class Slow:
    def __del__(self):
        print("ready", flush=True)
        time.sleep(9999)


def finalizer():
    """The collector is at work all the time, but not in the thread that runs."""
    def drop():
        cycle = Slow()
        cycle.itself = cycle
        del cycle
        gc.collect()

    threading.Thread(target=drop).start()
    crunch()


def read_settings():
    time.sleep(0.05)  # blocks the loop


async def handle_request():
    while True:
        read_settings()
        await asyncio.sleep(0.005)


async def well_behaved():
    while True:
        await asyncio.sleep(0.005)


def blocked_loop():
    print("ready", flush=True)
    asyncio.new_event_loop().run_until_complete(handle_request())


def idle_loop():
    print("ready", flush=True)
    asyncio.new_event_loop().run_until_complete(well_behaved())


globals()[sys.argv[1]]()
