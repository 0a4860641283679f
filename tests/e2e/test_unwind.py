"""Stacks are whole, or marked as cut, however the program was linked and whatever it is doing."""
import shutil
import signal
import struct

import harness
from harness import build, functions
from unwinding import CHAIN, UnwindCase

PT_GNU_EH_FRAME = 0x6474E550


class Layout(UnwindCase):
    def check(self, *flags, compiler="gcc"):
        self.assert_whole(self.start(build("unwind/chain.c", *flags, compiler=compiler)),
                          CHAIN + ["main"])

    def test_a_stopped_thread_under_alloca(self):
        program = self.start(build("unwind/stopped_in_alloca.c"))

        def await_stop():
            harness.wait_until(lambda: harness.thread_states(program.pid) == {program.pid: "T"},
                               "it is stopped")

        program.send_signal(signal.SIGSTOP)
        await_stop()
        [stack] = self.report("-p", program.pid, "-n", 1)["stacks"]
        self.assertTrue(stack["complete"], functions(stack))
        self.assertEqual((stack["kind"], "main" in functions(stack)), ("stopped", True))
        await_stop()

    def test_linkers(self):
        for linker in ("bfd", "gold", "lld", "mold"):
            with self.subTest(linker):
                harness.need_programs(f"ld.{linker}")
                self.check(f"-fuse-ld={linker}")

    def test_a_libunwind_with_another_layout_is_refused(self):
        program = self.start(build("unwind/chain.c"))
        self.environment.update(ASAN_OPTIONS="verify_asan_link_order=0", LD_PRELOAD=str(
            build("unwind/other_libunwind.c", "-shared", "-fPIC")))
        self.assertIn("libunwind that was loaded does not match",
                      self.stackshot("-p", program.pid, "-n", 1, status=1).stderr)

    def test_static(self):
        self.check("-static")

    def test_static_pie(self):
        self.check("-static-pie")

    def test_fixed_address(self):
        self.check("-no-pie")

    def test_two_megabyte_alignment(self):
        self.check("-Wl,-z,max-page-size=0x200000")

    def test_no_build_id(self):
        self.check("-Wl,--build-id=none")

    def test_no_eh_frame_hdr(self):
        self.check("-Wl,--no-eh-frame-hdr")

    def test_debug_frame_only(self):
        self.check("-fno-asynchronous-unwind-tables")

    def test_compressed_debug_frame_only(self):
        self.check("-fno-asynchronous-unwind-tables", "-gz")

    def test_eh_frame_hdr_without_a_table(self):
        path = self.directory / "chain"
        shutil.copy(build("unwind/chain.c"), path)
        elf = bytearray(path.read_bytes())
        (first,), (count,) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<H", elf, 56)
        segments = dict(struct.unpack_from("<I4xQ", elf, first + 56 * i) for i in range(count))
        header = segments[PT_GNU_EH_FRAME]
        elf[header + 2:header + 4] = b"\xff\xff"  # DW_EH_PE_omit for the count and the table
        path.write_bytes(elf)
        self.assert_whole(self.start(path), CHAIN + ["main"])

    def test_several_executable_segments(self):
        program = build("unwind/segments.c", "-Wl,--section-start=.far=0x800000")
        self.assert_whole(self.start(program), CHAIN + ["far_away", "main"])

    def test_vdso(self):
        stacks = self.stacks(self.start(build("unwind/vdso.c")), shots=40)
        inside = [stack for stack in stacks
                  if stack["frames"] and "vdso" in stack["frames"][0]["module"]]
        self.assertTrue(inside)
        for stack in inside:
            self.assertTrue(stack["complete"])
            self.assertIn("read_clock", functions(stack))

    def test_musl(self):
        self.check(compiler="musl-gcc")
        self.check("-static", compiler="musl-gcc")

    def test_anonymous_code(self):
        self.assert_whole(self.start(build("unwind/generated.c")),
                          CHAIN + ["[generated code]", "main"])

    def test_mapped_code_that_is_no_elf_file(self):
        program = self.start(build("unwind/generated.c"), self.directory / "code.bin")
        stack = self.assert_whole(program, CHAIN)
        self.assertIn("code.bin", [frame["module"] for frame in stack["frames"]])

    def test_generated_code_that_leaves_the_frame_pointer_to_its_caller(self):
        """To follow the register would lead to the root, and leave out main."""
        program = self.start(build("unwind/generated.c", "-DFRAMELESS", "-fno-omit-frame-pointer"))
        self.assert_cut(program, CHAIN + ["[generated code]"])


class Stacks(UnwindCase):
    def test_signal_handler(self):
        for where in ("same", "above", "below"):
            with self.subTest(where):
                program = self.start(build("unwind/handler.c"), where)
                stack = self.assert_whole(program, CHAIN + ["on_signal"])
                self.assertIn("interrupted", functions(stack))
                program.end()

    def test_call_as_the_last_instruction(self):
        self.assert_whole(self.start(build("unwind/noreturn.c")),
                          CHAIN + ["never_returns", "ends_in_call", "main"])

    def test_deep(self):
        self.assert_whole(self.start(build("unwind/deep.c"), 900),
                          CHAIN + ["descend"] * 900 + ["main"])

    def test_too_deep(self):
        self.assert_cut(self.start(build("unwind/deep.c"), 100000), CHAIN + ["descend"] * 1021,
                        ending="too-deep")

    def test_frame_that_points_to_itself(self):
        program = self.start(build("unwind/damaged.c", "-fno-omit-frame-pointer"), "itself")
        self.assert_cut(program, CHAIN + ["damaged", "main"], ending="corrupt")

    def test_garbage_return_address(self):
        program = self.start(build("unwind/damaged.c", "-fno-omit-frame-pointer"), "garbage")
        self.assert_cut(program, CHAIN + ["damaged"], ending="corrupt")

    def test_no_unwind_data(self):
        flags = ("-g0", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
        self.assert_whole(self.start(build("unwind/chain.c", *flags)), CHAIN + ["main"])

    def test_no_unwind_data_but_frame_pointers(self):
        flags = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
        self.assert_whole(self.start(build("unwind/chain.c", *flags)), CHAIN + ["main"])

    def test_fibre(self):
        stack = self.assert_whole(self.start(build("unwind/fibre.c")), CHAIN + ["fibre"])
        self.assertEqual(len(self.calls(stack)), len(CHAIN) + 2)

    def test_constructor_under_the_dynamic_loader(self):
        library = build("unwind/constructor.c", "-shared", "-fPIC")
        program = self.start("true", env={**self.environment, "LD_PRELOAD": str(library)})
        self.assert_whole(program, CHAIN + ["constructor"])

    def test_blocked_with_frame_pointers(self):
        hardened = ("-fno-omit-frame-pointer", "-fstack-clash-protection",
                    "-mbranch-protection=standard" if harness.IS_AARCH64 else "-fcf-protection")
        for compiler, flags in (("gcc", ("-O0",)), ("gcc", hardened), ("clang", hardened)):
            with self.subTest(compiler=compiler, flags=flags):
                program = self.start(build("unwind/blocked.c", *flags, compiler=compiler))
                harness.wait_until(lambda: harness.thread_states(program.pid)[program.pid] == "S",
                                   "it blocks")
                self.assert_whole(program, ["wait_for_events", "event_loop", "main"])
                self.assertIsNone(program.poll())


if __name__ == "__main__":
    harness.main()
