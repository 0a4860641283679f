#!/bin/sh
# Makes the dumps in this folder anew, with the real tools. Needs gstack, which comes with gdb 16,
# lldb and py-spy.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
cd "$here/../targets/dumps"
g++ -O1 -g -pthread -fdebug-prefix-map="$PWD"=. shop.cc -o "$scratch/shop"
cd "$scratch"
mkfifo in out
./shop <in >out &
pid=$!
trap 'kill $pid; rm -r "$scratch"' EXIT
exec 3>in
read -r _ <out
until [ "$(cat /proc/$pid/task/*/stat | grep -c ') S ')" = 6 ]; do sleep 0.1; done

keep() { sed "s,$scratch,/opt,g" >"$here/$1.txt"; }
debug() { gdb -nx -q -p $pid "$@" 2>&1; }
all='thread apply all bt'
debug -batch -ex "$all" | keep gdb
debug -batch -ex "$all full" | keep gdb-full
# On a terminal gdb wraps, colours and pages.
TERM=xterm python3 - $pid "$all" <<'END' | keep gdb-terminal
import os, pty, sys
child, terminal = pty.fork()
if not child:
    os.execlp("gdb", "gdb", "-nx", "-q", "-p", sys.argv[1], "-iex", "set width 80", "-iex", "set height 24")
commands, screen = ["bt", sys.argv[2], "detach"], b""
while not screen.endswith(b"(gdb) ") or commands:
    if screen.endswith((b"(gdb) ", b"paging--")):
        os.write(terminal, (commands.pop(0) if screen.endswith(b" ") else "").encode() + b"\n")
    screen += os.read(terminal, 65536)
sys.stdout.buffer.write(screen)
END
debug -batch -ex 'thread 2' -ex bt | keep gdb-bt
gstack $pid | keep gstack
eu-stack -p $pid | keep eu-stack
eu-stack -m -s -i -p $pid | keep eu-stack-msi
debug -batch -iex 'set debug-file-directory /nonexistent' -ex "$all" | keep gdb-stripped
lldb -b -p $pid -o bt -o 'bt all' 2>/dev/null | keep lldb

cp "$here/../targets/cores/parked.py" "$here/../targets/dumps/Bank.java" .
python3 "$scratch/parked.py" <in >out &
other=$!
read -r _ <out
py-spy dump --locals -p $other | keep py-spy
py-spy dump --native -p $other | keep py-spy-native
kill $other
java Bank.java >out &
other=$!
read -r _ <out
until jstack $other | grep -q 'Found 1 deadlock'; do sleep 0.1; done
jstack $other | keep jstack
kill $other
