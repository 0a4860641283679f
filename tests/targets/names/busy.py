"""Keeps the interpreter and some of its C modules busy in three threads."""
import json
import threading
import zlib


def work() -> None:
    while True:
        text = json.dumps({str(number): [number / 3] for number in range(500)})
        sorted(json.loads(zlib.decompress(zlib.compress(text.encode()))), key=int)


for _ in range(2):
    threading.Thread(target=work).start()
print("ready", flush=True)
work()
