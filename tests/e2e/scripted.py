"""Recordings in which every sample is given, so that a report's right answers are known."""
import base64
import gzip
import json
import re
import zlib

PERIOD_NS = 20_000_000
START_NS = 1_700_000_000 * 10**9
QUEUED = 2
LOCK_STATE = ("lock_form", "lock_word", "owner", "owner_pid")
STILL = {"state": "running", "flags": 0, "cpu": 0, "syscall": None, "arguments": [],
         "timeout_ns": -1, "lock_home": None, "lock_address": "0x0", "lock_form": "opaque",
         "lock_word": 0, "owner": 0, "owner_pid": 0}


def computing(*calls, cpu=0, flags=0):
    """`calls` start at the root. Each is a name; or a name, a line and perhaps a language."""
    return {**STILL, "stack": calls, "cpu": cpu, "flags": flags}


def blocked(syscall, *calls, **facts):
    return {**STILL, "stack": calls, "state": "sleeping", "flags": 1, "syscall": syscall, **facts}


def sleeping(*calls):
    return blocked("clock_nanosleep", *calls, "clock_nanosleep", timeout_ns=10**9)


def locking(owner, *calls, address="0x1000"):
    """A wait for a mutex that thread `owner` of the first process holds."""
    return blocked("futex", *calls, "pthread_mutex_lock", "__lll_lock_wait",
                   arguments=[address, "0x80", "0x2"], lock_home=0, lock_address=address, turns=1,
                   lock_form="mutex", lock_word=2, owner=owner, owner_pid=100)


class Run:
    """Thread N has the id 100 + N. With `ranks`, each is a process of its own."""

    def __init__(self, threads, name="app", ranks=False, start_s=0, file="/src/app.c",
                 built_ns=0):
        self.lines, self.frames, self.stacks, self.shots, self.file = [], {}, {}, 0, file
        self.latest = [{} for _ in threads]
        self.add("run", format="stackshot", version=1, sampler="0", id=f"run{start_s}", host="node",
                 boot_id="boot", architecture="x86_64", rate=10**9 / PERIOD_NS, cpus=4,
                 stop="running", start_unix_ns=START_NS + start_s * 10**9)
        self.add("module", id=0, path=f"/bin/{name}", name=name, modified_unix_ns=built_ns)
        self.add("module", id=1, path="/lib/libc.so.6", name="libc.so.6")
        self.add("lock-home", id=0, kind="static", name="ledger", variable=True)
        for index, thread in enumerate(threads):
            if ranks or not index:
                self.add("process", id=index, pid=100 + index, parent=1, name=name,
                         rank=index if ranks else -1)
            self.add("thread", id=index, process=index if ranks else 0, tid=100 + index,
                     name=thread)

    def add(self, kind_of_record, **keys):
        self.lines.append(json.dumps({"type": kind_of_record, **keys}))

    def frame(self, call):
        if call not in self.frames:
            name, line, language = (*call, "native")[:3] if isinstance(call, tuple) else (
                call, 1, "native")
            library = name in ("clock_nanosleep", "pthread_mutex_lock", "__lll_lock_wait", "fsync")
            self.frames[call] = len(self.frames)
            self.add("frame", id=self.frames[call], function=name, module=int(library),
                     address=hex(0x100 + len(self.frames)), language=language,
                     **({} if library else {"file": self.file, "line": line}))
        return self.frames[call]

    def stack(self, calls):
        if calls not in self.stacks:
            frames = [self.frame(call) for call in reversed(calls)]
            self.stacks[calls] = len(self.stacks)
            self.add("stack", id=self.stacks[calls], frames=frames)
        return self.stacks[calls]

    def shot(self, *samples, delay_ns=0):
        changes = []
        for thread, (sample, latest) in enumerate(zip(samples, self.latest)):
            if sample is not latest:
                changed = {key: value for key, value in sample.items()
                           if key not in latest or latest[key] != value}
                changes.append({**changed, "thread": thread, "stack": self.stack(sample["stack"])})
                if sample["owner"]:
                    self.add("reading", process=0, address=sample["lock_address"],
                             **{key: sample[key] for key in LOCK_STATE})
        self.latest = samples
        self.add("shot", time_ns=self.shots * PERIOD_NS + delay_ns, weight_ns=PERIOD_NS,
                 threads=[[0, len(samples) - 1]], samples=changes)
        self.shots += 1

    def save(self, path):
        """Adds the run to a recording."""
        self.add("end", reason="done", duration_ns=self.shots * PERIOD_NS)
        with path.open("ab") as out:
            for first in range(0, len(self.lines), 100):
                text = "".join(f"{line}\n" for line in self.lines[first:first + 100])
                out.write(gzip.compress(text.encode(), 1))
        return path


def page_data(path):
    """All that an HTML report holds, whether it shows it or not."""
    return zlib.decompress(base64.b64decode(re.search(r'stream">([^<]*)', path.read_text())[1]))


def bank(path):
    """100 shots of four threads. For the first half, one holds a lock that two wait for. Then it
    syncs, and they compute, one of them waiting for a CPU. The last sleeps throughout."""
    run = Run(["auditor", "teller", "clerk", "sleeper"], name="bank")
    for shot in range(100):
        if shot < 50:
            active = [computing("main", "audit", ("add_up", 10 + shot % 5 // 4)),
                      locking(100, "main", ("transfer", 24)),
                      locking(100, "main", ("transfer", 28))]
        else:
            active = [blocked("fsync", "main", "save", "fsync"),
                      computing("main", "report", ("add_up", 10), cpu=1),
                      computing("main", "sort", cpu=1, flags=QUEUED)]
        run.shot(*active, sleeping("main", "rest"))
    return run.save(path)


HOSTILE = ["</script><script>window.harmed=1</script>", "<img src=x onerror='window.harmed=1'>",
           "\"'&amp;<!--]]>", "/*SCRIPT*/ %s%n", "operator<< <é>"]


def hostile(path):
    run = Run(HOSTILE[:2], name=HOSTILE[0], file=HOSTILE[1])
    for _ in range(10):
        run.shot(computing(*HOSTILE, "\x1b\ufffe"), locking(100, *HOSTILE))
    run.add("warning", text=HOSTILE[1])
    return run.save(path)
