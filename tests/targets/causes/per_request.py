"""A server that makes a thread, and a connection to its slow backend, for each request."""
import os
import socket
import threading
import time

CLIENTS = 6


def serve(listener, handle):
    while True:
        threading.Thread(target=handle, args=listener.accept()[:1], daemon=True).start()


def ask(listener):
    with socket.create_connection(listener.getsockname()) as connection:
        return connection.recv(1)


def answer_slowly(connection):
    with connection:
        time.sleep(0.06)
        connection.send(b"x")


def forward(connection):
    with connection:
        connection.send(ask(backend))


def request_for_ever():
    while ask(front):
        pass


front, backend = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
parent_lives, life = os.pipe()
if os.fork():
    print("ready", flush=True)
    serve(front, forward)
os.close(life)
threading.Thread(target=serve, args=(backend, answer_slowly), daemon=True).start()
for _ in range(CLIENTS):
    threading.Thread(target=request_for_ever, daemon=True).start()
os.read(parent_lives, 1)
