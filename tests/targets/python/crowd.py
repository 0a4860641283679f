"""100 blocked threads and a busy one, all 30 calls deep. Each line of input is answered with the
share of time that the busy one has lost, in gaps of over 20 microseconds, since the last."""
import sys
import threading
import time

lost = 0.0


def spin():
    global lost
    before = time.perf_counter()
    while True:
        now = time.perf_counter()
        if now - before > 20e-6:
            lost += now - before
        before = now


def descend(depth, then):
    return descend(depth - 1, then) if depth else then()


for work in [threading.Event().wait] * 100 + [spin]:
    threading.Thread(target=descend, args=(30, work), daemon=True).start()
print("ready", flush=True)
since, lost_before = time.perf_counter(), lost
for _ in sys.stdin:
    now, lost_now = time.perf_counter(), lost
    print((lost_now - lost_before) / (now - since), flush=True)
    since, lost_before = now, lost_now
