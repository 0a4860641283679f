"""Calls and returns at full speed, in every way that Python has. test_python.py knows who calls
whom from the names: a function's callers are those whose name is its own less one letter. The last
few make new code all the time, at addresses that have just been freed."""
import sys
import threading


def aaa(n):
    return n + 1


def aab(n, *more, **named):
    one = two = three = four = five = n
    return one + two + three + four + five


def aa(n):
    return aaa(n) + aab(n, 1, key=2)


def aba(n):
    yield n
    yield n


def ab(n):
    yield from aba(n)


def aca(n):
    return -n


def ac(n):
    one = two = three = n
    return sorted((one, two, three), key=aca)


async def ada(n):
    return n


async def ad(n):
    return await ada(n)


def a(n):
    aa(n)
    for _ in ab(n):
        pass
    ac(n)
    try:
        ad(n).send(None)
    except StopIteration:
        pass


def baa(n):
    raise KeyError(n)


def ba(n):
    baa(n)


def bba(n):
    return n


def bb(n):
    return bba(n), bba(n)


def b(n):
    bb(n)
    try:
        ba(n)
    except KeyError:
        pass


def c(n):
    name = "c" + "xyz"[n % 3]
    scope = {}
    exec("def {0}a():\n for _ in range(3000): pass\ndef {0}():\n {0}a()".format(name), scope)
    scope[name]()
    scope.clear()


def main():
    n = 0
    while True:
        n += 1
        a(n)
        b(n)
        if n % 200 == 0:
            c(n)


for _ in range(int(sys.argv[1]) - 1):
    threading.Thread(target=main).start()
print("ready", flush=True)
main()
