"""Names, inline frames and lines are right, wherever the debug information is kept."""
import http.server
import json
import lzma
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import harness
import programs
from harness import build, functions

CHAIN = ["inner", "middle", "waiter", "main"]
SOURCE = harness.TARGETS / "names" / "chain.c"
LINES = {match[1]: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         if (match := re.search(r"line: (\w+)", line))}


def run_tool(name, *arguments):
    harness.need_programs(name)
    return subprocess.run([name, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", path))[1]


def by_build_id(folder, program):
    identity = build_id(program)
    path = folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    path.parent.mkdir(parents=True)
    return path


class Case(harness.TestCase):
    def look(self, *command, options=(), **keywords):
        """Returns the stack of a program that waits, and keeps the warnings."""
        target = self.start(*command)
        harness.wait_until(lambda: harness.thread_states(target.pid)[target.pid] == "S", "it waits")
        self.result = self.report("-p", target.pid, "-n", 1, *options, **keywords)
        self.warnings = "\n".join(self.result["warnings"])
        return self.result["stacks"][0]

    def own_frames(self, stack, program):
        return [frame for frame in stack["frames"]
                if frame["module"] and Path(frame["module"]).name == program.name]

    def assert_chain(self, program, **keywords):
        frames = self.look(program, **keywords)["frames"][1:5]  # those above poll
        self.assertEqual([(frame["function"], frame["file"], frame["line"]) for frame in frames],
                         [(name, str(SOURCE), LINES[name]) for name in CHAIN])

    def assert_nameless(self, program, **keywords):
        frames = self.own_frames(self.look(program, **keywords), program)
        self.assertEqual(len(frames), 3)  # waiter, main and _start
        for frame in frames:
            self.assertRegex(frame["function"], rf"^{program.name}\+0x[0-9a-f]+$")
            self.assertFalse(frame.get("file"))
        return frames

    def split(self, *flags):
        """Returns a stripped copy of chain.c's program, and its debug file in another folder."""
        whole = build("names/chain.c", *flags)
        program, debug = self.directory / "chain", harness.new_directory() / "chain.dbg"
        run_tool("objcopy", "--only-keep-debug", whole, debug)
        run_tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", whole, program)
        return program, debug


class Dwarf(Case):
    def test_gcc_and_its_clones(self):
        symbols = run_tool("nm", build("names/chain.c"))
        self.assertIn("main.cold", symbols)
        self.assertIn("waiter.constprop", symbols)
        for flags in ([], ["-gdwarf-4"], ["-flto"], ["-static"], ["-gdwarf64"]):
            with self.subTest(flags=flags):
                self.assert_chain(build("names/chain.c", *flags))

    def test_clang_which_has_no_aranges(self):
        for version in ("-gdwarf-4", "-gdwarf-5"):
            with self.subTest(version=version):
                program = build("names/chain.c", version, compiler="clang")
                self.assertNotIn(".debug_aranges", run_tool("readelf", "-SW", program))
                self.assert_chain(program)

    def test_compressed_sections(self):
        for kind in ("zlib", "zlib-gnu", "zstd"):
            with self.subTest(kind=kind):
                harness.need(kind in run_tool("objcopy", "--help"), f"an objcopy with {kind}")
                program = self.directory / kind
                run_tool("objcopy", f"--compress-debug-sections={kind}", build("names/chain.c"),
                         program)
                self.assert_chain(program)

    def test_damage_is_reported_and_symbols_still_name(self):
        program = self.directory / "chain"
        run_tool("objcopy", "--compress-debug-sections=zlib", build("names/chain.c"), program)
        offset = re.search(r"\.debug_info +\w+ +\w+ (\w+)", run_tool("readelf", "-SW", program))[1]
        with program.open("r+b") as file:
            file.seek(int(offset, 16) + 40)
            file.write(b"damage")
        self.assertEqual(functions(self.look(program))[:3], ["poll", "waiter", "main"])
        self.assertIn("damaged", self.warnings)

    def test_discarded_code_lends_no_name_or_line(self):
        program = build("names/discarded.c", "-ffunction-sections", "-Wl,--gc-sections")
        frame = self.own_frames(self.look(program), program)[0]
        self.assertEqual(frame["function"], "main")
        self.assertNotIn(frame.get("line"), (998, 999))


class Languages(Case):
    def test_cxx(self):
        for compiler in ("g++", "clang++"):
            with self.subTest(compiler=compiler):
                names = functions(self.look(build("names/scopes.cc", compiler=compiler)))
                self.assertEqual(names[:3], ["pause", "store::(anonymous namespace)::doze",
                                             "store::Latch::wait"])
                self.assertRegex(names[3], r"^store::Table<int>::scan.*::operator\(\)$")
                self.assertEqual(names[4:6], ["store::Table<int>::scan", "main"])

    def test_the_lambdas_of_one_function_are_told_apart(self):
        names = functions(self.look(build("names/lambdas.cc", compiler="g++")))
        self.assertEqual(names[1:4], ["main::{lambda@8}::operator()",
                                      "main::{lambda@9}::operator()", "main"])

    def test_rust_legacy(self):
        names = functions(self.look(programs.build_rust("names/worker.rs"), "sleep"))
        start = names.index("worker::store::Table::doze")
        self.assertEqual(names[start + 1:start + 3], ["worker::store::Table::scan", "worker::main"])

    def test_rust_v0(self):
        program = programs.build_rust("names/worker.rs", "-Csymbol-mangling-version=v0")
        names = functions(self.look(program, "sleep"))
        start = names.index("<worker::store::Table>::doze")
        self.assertEqual(names[start + 1:start + 3],
                         ["<worker::store::Table>::scan", "worker::main"])

    def test_fortran(self):
        for level in ("-O0", "-O2"):  # called, and inlined
            program = build("names/solver.f90", level, f"-J{self.directory}", compiler="gfortran")
            self.assertIn("solver::relax", functions(self.look(program)))


class DebugFiles(Case):
    def test_stripped_functions_go_by_their_start(self):
        program, _ = self.split()
        start = re.search(r"0*(\w+) t waiter", run_tool("nm", build("names/chain.c")))[1]
        self.assertEqual(self.assert_nameless(program)[0]["function"], f"chain+0x{start}")

    def test_public_aliases_with_and_without_the_debug_symbols_of_libc(self):
        for prefix in ([], programs.without_debug_symbols()):
            names = functions(self.look(*prefix, build("names/chain.c"), prefix=prefix))
            self.assertEqual((names[0], names[-2]), ("poll", "__libc_start_main"))

    def test_by_build_id(self):
        program, debug = self.split()
        debug.rename(by_build_id(debug.parent, program))
        self.assert_chain(program, options=["--debuginfo-dir", debug.parent])

    def test_by_debuglink(self):
        program, debug = self.split("-Wl,--build-id=none")
        self.assert_chain(program, options=["--debuginfo-dir", debug.parent])
        debug = debug.rename(self.directory / debug.name)
        self.assert_chain(program)
        (self.directory / ".debug").mkdir()
        debug.rename(self.directory / ".debug" / debug.name)
        self.assert_chain(program)

    def test_another_build_is_refused(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            self.setUp()
            program, debug = self.split(*flags)
            run_tool("objcopy", "--only-keep-debug",
                     build("names/chain.c", "-DWAITER=other", *flags), self.directory / debug.name)
            self.assert_nameless(program)
            self.assertIn("not of the build", self.warnings)

    def test_a_fifo_in_its_place_is_passed_over(self):
        program, debug = self.split()
        os.mkfifo(self.directory / debug.name)
        self.assert_nameless(program)

    def test_inside_the_root_of_the_target(self):
        harness.need(harness.IS_ROOT, "root, for a mount namespace")
        program, debug = self.split()
        inside = self.directory / ".debug"
        inside.mkdir()
        script = 'mount --bind "$1" "$2" && exec "$3"'
        stack = self.look("unshare", "-m", "sh", "-c", script, "sh", debug.parent, inside, program)
        self.assertEqual(functions(stack)[1:5], CHAIN)

    def test_shared_by_dwz(self):
        copies = [shutil.copy(build("names/chain.c"), self.directory / name) for name in "ab"]
        shared = self.directory / "shared.debug"
        run_tool("dwz", "-m", shared, "-M", shared.name, *copies)
        self.assert_chain(copies[0])
        shared.unlink()
        os.mkfifo(shared)
        self.assertIn("waiter", functions(self.look(copies[0])))
        self.assertIn("shared.debug", self.warnings)

    def test_packed_into_the_program(self):
        program, debug = self.split()
        run_tool("objcopy", "--strip-debug", debug)
        debug.write_bytes(lzma.compress(debug.read_bytes()))
        run_tool("objcopy", f"--add-section=.gnu_debugdata={debug}", program)
        self.assertEqual(functions(self.look(program))[:3], ["poll", "waiter", "main"])


class PerfMap(Case):
    def leaf(self, target):
        stacks = self.report("-p", target.pid, "-n", 5, "-r", 200)["stacks"]
        return functions(max(stacks, key=lambda stack: stack["samples"]))[0]

    def test_names_jit_code(self):
        target = self.start(build("names/jit.c"))
        address = target.words[0]
        path = Path(f"/tmp/perf-{target.pid}.map")
        self.addCleanup(path.unlink)
        os.mkfifo(path)
        self.assertEqual(self.leaf(target), "[generated code]")
        path.unlink()
        path.write_text(f"{address} 20 stale\nnonsense\n{address} 2 JS:*hot \033loop\n")
        self.assertEqual(self.leaf(target), "JS:*hot \\x1bloop")
        harness.need(harness.IS_ROOT, "root, to give the file to another user")
        os.chown(path, harness.NOBODY, -1)
        self.assertEqual(self.leaf(target), "[generated code]")


class Debuginfod(Case):
    def serve(self, files, delay=0):
        """Starts a server on loopback, and returns the list of the paths that it is asked for."""
        asked = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                body = files.get(self.path, b"")
                time.sleep(delay if body else 0)
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.environment.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
                                DEBUGINFOD_CACHE_PATH=str(self.directory / "cache"), no_proxy="*")
        return asked

    def served_program(self, **options):
        found = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
        harness.need("libdebuginfod.so.1" in found, "libdebuginfod")
        program, debug = self.split()
        path = f"/buildid/{build_id(program)}/debuginfo"
        return program, self.serve({path: debug.read_bytes()}, **options)

    def test_only_when_asked(self):
        program, asked = self.served_program()
        self.assert_nameless(program)
        self.assertEqual(asked, [])
        self.assert_chain(program, options=["--debuginfod"])

    def test_slow_names_do_not_hold_up_the_shots(self):
        program, _ = self.served_program(delay=2)
        result = self.report("-p", self.start(program).pid, "-n", 10, "-r", 100, "--debuginfod")
        self.assertIn("middle", functions(result["stacks"][0]))
        self.assertEqual(result["shots"], 10)
        self.assertLess(result["duration_s"], 2)

    def silent_server(self):
        """Returns a program without names, and a socket on loopback that never answers."""
        program, _ = self.served_program()
        server = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(server.close)
        server.settimeout(harness.PATIENCE)
        self.environment["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.getsockname()[1]}"
        return program, server

    def test_a_silent_server_is_given_up_and_not_remembered(self):
        program, _ = self.silent_server()
        self.environment.pop("DEBUGINFOD_TIMEOUT", None)
        self.assert_nameless(program, options=["--debuginfod"])
        self.assertIn("silent or too slow", self.warnings)
        self.assertEqual(list(self.directory.glob("cache/*/debuginfo")), [])

    def test_an_interrupt_ends_the_wait_and_gives_the_report(self):
        program, server = self.silent_server()
        self.environment["DEBUGINFOD_TIMEOUT"] = "1000"
        sampler = self.spawn(harness.stackshot_path(), "-p", self.start(program).pid, "-n", 1,
                             "-f", "json", "--debuginfod")
        with server.accept()[0]:
            sampler.send_signal(signal.SIGINT)
            result = json.loads(sampler.communicate(timeout=harness.PATIENCE)[0])
        self.assertEqual(result["shots"], 1)
        self.assertIn("interrupted while waiting", str(result["warnings"]))

    def test_says_when_there_is_no_server(self):
        self.environment.pop("DEBUGINFOD_URLS", None)
        self.look(build("names/chain.c"), options=["--debuginfod"])
        self.assertIn("DEBUGINFOD_URLS", self.warnings)


if __name__ == "__main__":
    harness.main()
