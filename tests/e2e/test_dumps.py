"""Dumps from gdb, gstack and eu-stack, as the tools print them and as people pass them on."""
import gzip
import html
import re
import subprocess
import textwrap

import harness

DUMPS = harness.ROOT / "tests" / "dumps"
GDB = (DUMPS / "gdb.txt").read_text()
EU_STACK = (DUMPS / "eu-stack-msi.txt").read_text()
BT = (DUMPS / "gdb-bt.txt").read_text()
PAGER = "--Type <RET> for more, q to quit, c to continue without paging--"
VERDICTS = {"lock/mutex": 2, "user/": 1, "idle/condvar": 1, "idle/event": 1, "idle/sleep": 1,
            "idle/input": 1}


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def wrap(width, indent=""):
    return by_line(lambda line: textwrap.fill(line, width, subsequent_indent=indent,
                                              break_long_words=False, break_on_hyphens=False))


def chop(width):
    return by_line(lambda line: "\n".join(re.findall(f".{{1,{width}}}", line)))


VARIATIONS = {
    "CRLF": by_line(lambda line: line + "\r"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text[re.search("^(Thread|PID)", text, re.M).start():],
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last newline": str.rstrip,
    "prose": lambda text: ("Thread 3 (the clerk) hangs:\n#0 is odd (I think)\n$ sudo dump\n"
                           f"{text}(gdb) quit\n#1 priority: fix it by 12:30\nat least, try\n"),
    "indented": by_line(lambda line: "    " + line),
    "tabs": by_line(lambda line: "\t" + line),
    "no-break spaces": lambda text: text.replace("  ", "\u00a0 "),
    "dashes": lambda text: text.replace(" - ", " \u2013 "),
    "double spaced": by_line(lambda line: line + "  \n"),
    "fenced": lambda text: f"```\n{text}```\n",
    "wrapped by mail": wrap(72),
    "wrapped and indented": wrap(60, "    "),
    "wrapped and quoted": lambda text: by_line(lambda line: "> > " + line)(wrap(66)(text)),
    "chopped by a terminal": chop(80),
    "pager": lambda text: text.replace("\n#2 ", f"\n{PAGER}\n#2 "),
    "pager told to go on": lambda text: text.replace("\n#3 ", f"\n{PAGER}c\n#3 "),
    "pager within a frame": lambda text: text.replace(
        " at ./", "\n---Type <return> to continue, or q <return> to quit---\n    at ./"),
    "frame 0 twice": lambda text: re.sub(r"(?m)^#0 .*\n(    .*\n)?", r"\g<0>\g<0>", text),
    "versions": lambda text: re.sub(r"(start_thread|_pthread_mutex_lock)", r"\1@@GLIBC_2.2", text),
    "web page": html.escape,
    "curly quotes": lambda text: re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text),
    "journal": by_line(lambda line: "Mar  3 10:00:00 web1 app[12]: " + line),
    "syslog": lambda text: "2025-03-03T10:00:00+01:00 web1 app[12]: " + text.replace("\n", "#012"),
    "container": by_line(lambda line: "web-1  | 2025-03-03T10:00:00.123456789Z " + line),
    "errors": lambda text: text.replace(
        "\n#2 ", "\nPython Exception <class 'gdb.error'>: no member\nwarning: No such file\n#2 "),
}


def verdicts(report):
    counts = {}
    for stack in report["stacks"]:
        name = f"{stack['category']}/{stack['kind']}"
        counts[name] = counts.get(name, 0) + stack["samples"]
    return counts


class Dumps(harness.TestCase):
    def read(self, text, *arguments):
        data = text if isinstance(text, bytes) else text.encode()
        return self.report("-", *arguments, input=data, text=False)

    def stack(self, *frames):
        text = "".join(f"#{i}  0x{0x1000 + i:016x} in {frame}\n" for i, frame in enumerate(frames))
        return self.read(text)["stacks"][0]

    def test_every_tool_gives_the_same_categories(self):
        for name in ("gdb", "gdb-full", "gdb-terminal", "gstack", "eu-stack", "eu-stack-msi",
                     "gdb-stripped", "lldb"):
            with self.subTest(name):
                report = self.report(DUMPS / f"{name}.txt")
                self.assertEqual((report["shots"], verdicts(report)), (1, VERDICTS))
                self.assertIn("shop::Ledger<int, unsigned long>::operator()",
                              harness.functions(report["stacks"][0]))

    def test_forms_of_gdb_give_the_same_stacks(self):
        def stacks(name):
            return sorted((harness.functions(stack), [frame["inline"] for frame in stack["frames"]],
                           stack["complete"], [thread["name"] for thread in stack["threads"]])
                          for stack in self.report(DUMPS / f"{name}.txt")["stacks"])
        self.assertEqual(stacks("gdb")[0][3], ["server"])
        for name in ("gdb-full", "gdb-terminal", "gstack"):
            self.assertEqual(stacks(name), stacks("gdb"), name)

    def test_variations_give_the_result_of_the_clean_form(self):
        for tool, text in (("gdb", GDB), ("eu-stack", EU_STACK)):
            clean = self.read(text)
            for name, change in VARIATIONS.items():
                with self.subTest(f"{tool}, {name}"):
                    self.assertEqual(self.read(change(text)), clean)

    def test_variations_that_keep_lines_whole_give_the_result_of_the_clean_form(self):
        for tool in ("lldb", "jstack", "py-spy", "py-spy-native"):
            text = (DUMPS / f"{tool}.txt").read_text()
            clean = self.read(text)
            for name in ("CRLF", "UTF-16", "prose", "indented", "double spaced", "fenced",
                         "web page", "curly quotes", "journal", "container"):
                with self.subTest(f"{tool}, {name}"):
                    self.assertEqual(self.read(VARIATIONS[name](text)), clean)
            self.assertEqual(self.read(text * 2)["sampling"]["samples"],
                             2 * clean["sampling"]["samples"])

    def sites(self, report):
        return {thread["name"]: (f"{stack['category']}/{stack['kind']}", stack["site"]["function"])
                for stack in report["stacks"] for thread in stack["threads"]}

    def test_lldb_names_no_frame_after_the_function_that_it_was_inlined_into(self):
        waiter = self.report(DUMPS / "lldb.txt")["stacks"][0]
        self.assertEqual((waiter["site"]["file"], waiter["site"]["line"]), ("shop.cc", 24))
        newer = self.read("  thread #2, name = 'a', stop reason = signal SIGSTOP\n"
                          "  * frame #0: 0x10 srv`f(s=\"a) at b\") at a.c:1:2 [opt] [inlined]\n"
                          "    frame #1: 0x10 srv`ns::g(int) + 7\n    frame #2: 0x20\n")
        frames = newer["stacks"][0]["frames"]
        self.assertEqual([(frame["function"], frame["inline"]) for frame in frames],
                         [("f", True), ("ns::g", False), ("[unknown]", False)])

    def test_py_spy_tells_more_with_native_frames(self):
        plain, native = (self.report(DUMPS / f"{name}.txt") for name in ("py-spy", "py-spy-native"))
        self.assertEqual(self.sites(plain), {"MainThread": ("idle/unclassified", "serve"),
                                             "consume": ("idle/event", "consume"),
                                             "audit": ("idle/unclassified", "audit")})
        self.assertIn("without --native", plain["warnings"][0])
        self.assertEqual(self.sites(native), {"MainThread": ("idle/input", "serve"),
                                              "consume": ("idle/event", "consume"),
                                              "audit": ("lock/mutex", "audit")})
        [busy] = self.read('Thread 0x7F01 (active+gil)\n    step (torch/optim/sgd.py:3)\n'
                           "    train (train.py:9)\n")["stacks"]
        self.assertEqual((busy["category"], busy["site"]["file"], busy["frames"][0]["language"]),
                         ("user", "train.py", "python"))
        for verdict, state, *frames in (
            ("user/unknown", "active"),
            ("spin/gpu", "active", "synchronize (torch/cuda/__init__.py:8)"),
            ("spin/collective-asleep", "idle", "barrier (torch/distributed/distributed_c10d.py:8)"),
            ("lock/gil", "idle", "0x7f01 (libc.so.6)", "pthread_cond_timedwait (libc.so.6)"),
        ):
            lines = [f"Thread 5 ({state})", *frames, "train (train.py:9)"]
            self.assertEqual(verdicts(self.read("\n    ".join(lines))), {verdict: 1})

    def test_jstack_has_locks_holders_and_deadlocks(self):
        text = (DUMPS / "jstack.txt").read_text()
        report = self.read(text)
        expected = {"depositor": ("lock/mutex", "Bank.deposit"),
                    "withdrawer": ("lock/monitor", "Bank.withdraw"),
                    "clerk": ("idle/condvar", "Bank.awaitBell"),
                    "teller": ("idle/event", "Bank.lambda$main$1"),
                    "guard": ("idle/sleep", "Bank.lambda$main$2"),
                    "porter": ("idle/accept", "Bank.lambda$main$3"),
                    "counter": ("user/", "Bank.count"), "main": ("idle/join", "Bank.main")}
        self.assertEqual({name: self.sites(report)[name] for name in expected}, expected)
        for dumps in (report, self.read(text * 3)):
            [deadlock] = dumps["deadlocks"]
            self.assertEqual({wait["name"] for wait in deadlock["waits"]},
                             {"depositor", "withdrawer"})

    def test_tools_in_the_manner_of_gdb(self):
        forms = {
            "coredumpctl": ("Stack trace of thread {tid}:",
                            "#{0}  0x{1:016x} {2} ({3} + 0x{1:x})", 0),
            "an old coredumpctl": ("Stack trace of thread {tid}:", "#{0}  0x{1:016x} {2} ({3})", 0),
            "quickstack": ("Thread {number} (LWP {tid}):",
                           "#{0:02}  0x{1:016x} in {2} () from {4}:7", 1),
            "pt-eustack-resolver": ("Thread {tid} (LWP {tid}):",
                                    "#{0} 0x{1:016x} in {2} at {4}:7:3", 0),
            "eu-stack, joined": ("TID {tid}:", "#{0}  0x{1:016x} {2} - {3}   {4}:7:3", 0),
        }
        threads = {12: [("__lll_lock_wait", "libc.so.6", "lowlevellock.c"),
                        ("Shelf::take(int)", "srv", "shelf.cc"), ("clone", "libc.so.6", "clone.S")],
                   11: [("fsync", "libc.so.6", "fsync.c"), ("main", "srv", "main.cc")]}
        for tool, (heading, form, first) in forms.items():
            text = "".join(heading.format(tid=tid, number=tid - 10) + "\n" + "".join(
                form.format(i + first, 0x100 * tid + i, *frame) + "\n"
                for i, frame in enumerate(frames)) for tid, frames in threads.items())
            with self.subTest(tool):
                report = self.read(text * 2)
                self.assertEqual((report["shots"], verdicts(report)),
                                 (2, {"lock/mutex": 2, "syscall/fsync": 2}))
                self.assertEqual({stack["site"]["function"] for stack in report["stacks"]},
                                 {"Shelf::take", "main"})

    def test_coredumpctl_has_the_fatal_signal(self):
        text = ("   PID: 11 (srv)\nSignal: 11 (SEGV)\n"
                "Message: Process 11 (srv) of user 0 dumped core.\n"
                "Stack trace of thread 12:\n#0  0x0000000000401083 n/a (srv + 0x1083)\n"
                "Stack trace of thread 11:\n#0  0x00007f00000fb0bf __poll (libc.so.6 + 0xfb0bf)\n")
        self.assertRegex(self.stackshot("-", input=text).stdout,
                         r"^Crash: srv \(11\) died of SIGSEGV.\nThread 12 was in srv\+0x1083")
        journal = ("Process 11 (srv) of user 0 terminated abnormally with signal 6/ABRT, processing"
                   f"...\n{text[text.index('Process'):]}")
        self.assertEqual(self.read(journal)["crashes"][0]["signal"], "SIGABRT")

    def test_gdb_has_the_fatal_signal_of_a_core(self):
        opening = ("Core was generated by `./srv'.\nProgram terminated with signal SIGSEGV, "
                   "Segmentation fault.\n#0  0x1 in store () at t.c:4\n"
                   "[Current thread is 1 (Thread 0x7f (LWP 51))]\n")
        own = "#0  0x1 in store () at t.c:4\n#1  0x2 in clone ()\n"
        other = "#0  0x3 in pthread_join ()\n#1  0x4 in main () at t.c:12\n"
        listing = f"Thread 2 (LWP 50):\n{other}Thread 1 (LWP 51):\n{own}"
        for typed in (own, listing, own + listing):
            [crash] = self.read(opening + typed + "Continuing.\n" + listing)["crashes"]
            self.assertEqual((crash["signal"], crash["tid"], crash["site"]["line"]),
                             ("SIGSEGV", 51, 4))
        aborted = ("Core was generated by `./srv'.\nProgram terminated with signal 6, Aborted.\n"
                   "#0  0x1 in __GI_raise (sig=6) at raise.c:26\n"
                   "#1  0x2 in __GI_abort () at abort.c:79\n#2  0x3 in main () at t.c:7\n")
        self.assertRegex(self.stackshot("-", input=aborted).stdout,
                         r"^Crash: process died of SIGABRT.\nIt was in abort < main \(t.c:7\)")
        switched = f"{opening}[Switching to thread 2 (LWP 50)]\n{other}"
        self.assertEqual([crash["site"]["function"] for crash in self.read(switched)["crashes"]],
                         ["store"])

    def test_names_are_the_samplers(self):
        harness.need_programs("gdb", "eu-stack")
        target = self.start(harness.build("dumps/shop.cc", compiler="g++"))
        harness.wait_until(lambda: list(harness.thread_states(target.pid).values()).count("S") == 6,
                           "the threads wait")

        def calls(report):
            names = {name for stack in report["stacks"] for name in harness.functions(stack)}
            return {name for name in names
                    if re.match(r"shop::(?!hire)|poll$|read$|pthread_\w+_(lock|wait)$", name)}
        sampled = self.report("-p", target.pid, "-n", 1)
        for command in (["eu-stack"], ["gdb", "-nx", "-batch", "-ex", "thread apply all bt"]):
            dump = subprocess.run([*command, "-p", str(target.pid)], capture_output=True).stdout
            report = self.read(dump)
            self.assertEqual(verdicts(report), verdicts(sampled))
            self.assertEqual(calls(report), calls(sampled))
            self.assertEqual(report["processes"][0]["pid"], target.pid)

    def test_hard_names(self):
        for printed, name in {
            "unsigned long ns::f<int>(int) ()": "ns::f<int>",
            "void (anonymous namespace)::f<void (*)(int)>(void (*)(int)) ()":
                "(anonymous namespace)::f<void (*)(int)>",
            "operator new(unsigned long) () from /lib/libstdc++.so.6": "operator new",
            "A::operator unsigned int() const ()": "A::operator unsigned int",
            "A::operator-> (this=0x1) at a.cc:1": "A::operator->",
            "S& operator<< <char>(S&, char) ()": "operator<< <char>",
            "f(int)::{lambda(int)#1}::operator()(int) const ()":
                "f(int)::{lambda(int)#1}::operator()",
            "name[abi:cxx11](int) [clone .isra.0] [clone .cold] ()": "name",
            "relax(int) [clone ._omp_fn.0] ()": "relax._omp_fn.0",
            "_ZN2db4scanEv ()": "db::scan",
            "__solver_MOD_relax ()": "solver::relax",
            "<T as app::Job>::run::h0123456789abcdef ()": "<T as app::Job>::run",
            "work (c=41 ')', s=0x1 \"\\\") at x.c:9\") at a.c:1": "work",
            "poll@plt ()": "poll@plt",
            "?? () from /lib/libx.so": "[libx.so]",
        }.items():
            self.assertEqual(harness.functions(self.stack(printed)), [name])

    def test_calls_are_inferred_where_names_and_arguments_tell(self):
        poll = "__GI___poll (fds=0x1, nfds=1, {}) at ../sysdeps/unix/sysv/linux/poll.c:29"
        libc = " () from /lib64/libc.so.6"
        for verdict, *frames in (
            ("spin/poll", poll.format("timeout=0")),
            ("spin/poll", poll.format("timeout=<optimized out>, timeout@entry=0")),
            ("idle/event", poll.format("timeout=timeout@entry=100")),
            ("idle/event", "select (nfds=1, timeout=0x0) at ../sysdeps/unix/select.c:1"),
            ("spin/mpi", "poll" + libc, "PMPI_Recv () from /lib/libmpi.so.40"),
            ("spin/yield", "sched_yield" + libc),
            ("syscall/fsync", "__syscall_cancel_arch" + libc, "??" + libc, "fsync" + libc),
            ("syscall/write", "__write_nocancel" + libc),
            ("user/", "read (this=0x1) at parser.cc:10"),
            ("user/", "pthread_mutex_lock" + libc),
            ("user/unknown", "??" + libc, "malloc" + libc),
            ("lock/malloc", "__lll_lock_wait_private" + libc, "malloc" + libc),
            ("lock/spinlock", "pthread_spin_lock" + libc),
            ("lock/rwlock", "??" + libc, "pthread_rwlock_wrlock" + libc),
            ("idle/condvar", "pthread_cond_wait@@GLIBC_2.3.2 () from /lib64/libpthread.so.0"),
        ):
            stack = self.stack(*frames, "main ()")
            self.assertEqual(f"{stack['category']}/{stack['kind']}", verdict, frames)

    def test_each_dump_is_a_shot(self):
        for name, threads in (("gstack", 7), ("gdb", 7), ("eu-stack", 7), ("gdb-bt", 1)):
            report = self.read((DUMPS / f"{name}.txt").read_text() * 3)
            self.assertEqual((report["shots"], report["sampling"]["samples"]), (3, 3 * threads))
        bare = "".join(re.findall(r"(?m)^#.*\n", BT)[1:])
        self.assertEqual(self.read(bare * 4)["shots"], 4)
        report = self.report(DUMPS / "gdb.txt", DUMPS / "eu-stack.txt")
        self.assertEqual((report["shots"], report["categories"]["lock"]["threads"]), (2, 2))

    def test_a_thread_shown_twice_at_one_stop_counts_once(self):
        listing = (DUMPS / "gstack.txt").read_text()
        own = listing[listing.rindex("#0 "):]
        leaf = own.splitlines()[0]
        for text in (own + listing, f"{listing}(gdb) bt\n{own}", f"{leaf}\n{listing}"):
            self.assertEqual(self.read(text), self.read(listing))

    def test_what_is_missing_is_told(self):
        report = self.read('Thread 3 (LWP 9):\nCouldn\'t get registers: No such process.\n'
                           "Thread 2 (LWP 8):\n#0  0x1 in ?? ()\nBacktrace stopped: corrupt\n"
                           "Thread 1 (LWP 7):\n#0  0x1 in g ()\n...\n#9  0x2 in main ()\n")
        self.assertEqual(report["sampling"]["unreadable_samples"], 1)
        endings = [(harness.functions(stack), stack["ending"]) for stack in report["stacks"]]
        self.assertEqual(endings, [(["[unknown]"], "unfinished"), (["g"], "unfinished")])
        self.assertEqual(self.stack("f ()", "g ()")["ending"], "unfinished")
        self.assertEqual(self.stack("f ()", "main ()")["ending"], "root")
        deep = self.stack(*["f ()"] * 5000)
        self.assertEqual((len(deep["frames"]), deep["ending"]), (4096, "too-deep"))

    def test_a_torn_line_gives_no_wrong_name_or_number(self):
        for text, frames in (
            ("TID 7:\n#0  0x1 solve\n#1  0x2 iter", [("solve", None)]),
            ("#0  0x1 in solve () at a.c:12\n#1  0x2 in iterate () at a.c:3",
             [("solve", 12), ("iterate", None)]),
            ("thread #1\nframe #0: 0x1 a`solve at a.c:12\nframe #1: 0x2 a`iter", [("solve", 12)]),
            ('"main" nid=0x7\nat\nA.solve(A.java:12)\nat A.iter\nate(A.java:3)\n'
             "at A.main(A.java:1)", [("A.solve", 12)]),
        ):
            [stack] = self.read(text)["stacks"]
            self.assertEqual([(each["function"], each["line"]) for each in stack["frames"]], frames)
            self.assertEqual(stack["ending"], "unfinished")

    def test_no_time_is_invented(self):
        dump, recording = DUMPS / "gdb.txt", self.directory / "dump.stackshot"
        report = self.report(dump, "--show", "all", "-o", recording)
        self.assertEqual(self.report(recording, "--show", "all"), report)
        self.assertEqual(report["locks"][0]["name"], "shop::till")
        self.assertEqual([report["duration_s"], report["threads"][0]["sampled_s"],
                          report["sampling"]["rate"], report["sampling"]["paused"]], [None] * 4)
        self.assertNotRegex(self.stackshot(dump, "--show", "all").stdout,
                            r"\d (us|ms|s)\b|paused|1970")
        self.stackshot("-o", "run.stackshot", "--", "true")
        for more in (["--from", "1s"], ["-f", "prometheus"], ["run.stackshot"]):
            self.assertIn("no times", self.stackshot(dump, *more, status=2).stderr)

    def test_other_files_are_refused(self):
        for path in (harness.ROOT / "LICENSE", harness.TARGETS / "crew.c", "/bin/sh", "/dev/null"):
            result = self.stackshot(path, status=1)
            self.assertIn("nor a dump from gdb", result.stderr)
            self.assertEqual(result.stdout, "")
        for text in ("Thread 2 (LWP 8):\n#7 what is this\nThread 1 (LWP 7):\n", "TID 7:\n"):
            self.assertIn("but no frames", self.stackshot("-", input=text, status=1).stderr)
        many = "".join(f"TID {tid}:\n" for tid in range(1, 100002))
        self.assertIn("limit of 100000 threads", self.stackshot("-", input=many, status=1).stderr)


if __name__ == "__main__":
    harness.main()
