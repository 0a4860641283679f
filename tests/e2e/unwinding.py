"""What the suites on unwinding share."""
from harness import TestCase, functions

CHAIN = ["spin", "inner", "outer"]
INLINED = {"burn", "spin_until_line"}


class UnwindCase(TestCase):
    def stacks(self, program, shots=8, **options):
        return self.report("-p", program.pid, "-n", shots, "-r", 200, "--max-overhead", 100,
                           **options)["stacks"]

    def calls(self, stack):
        return [name for name in functions(stack) if name not in INLINED]

    def commonest(self, stacks, function):
        found = [stack for stack in stacks if function in functions(stack)]
        self.assertTrue(found, f"no {function} in {[functions(stack) for stack in stacks]}")
        return max(found, key=lambda stack: stack["samples"])

    def stack_with(self, program, function, **options):
        return self.commonest(self.stacks(program, **options), function)

    def calls_from(self, stack, function):
        calls = self.calls(stack)
        return calls[calls.index(function):]

    def assert_whole(self, program, chain, **options):
        """The stack has this run of calls, and goes on to its root."""
        stack = self.stack_with(program, chain[0], **options)
        self.assertEqual(self.calls_from(stack, chain[0])[:len(chain)], chain)
        self.assertTrue(stack["complete"], functions(stack))
        return stack

    def assert_cut(self, program, chain, more=0, ending="no-unwind-info"):
        """The stack ends with these calls and `more` others, and is marked as cut."""
        stack = self.stack_with(program, chain[0])
        calls = self.calls_from(stack, chain[0])
        self.assertEqual(calls[:len(calls) - more], chain)
        self.assertFalse(stack["complete"])
        self.assertEqual(stack["ending"], ending)
        return stack
