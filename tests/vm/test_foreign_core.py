"""The host reads the core that the aarch64 guest has left in $GUEST_OUTPUTS."""
import os
import shutil
from pathlib import Path

import harness
import test_cores
from test_dumps import verdicts


class ForeignCore(test_cores.KernelsCore):
    def core(self):
        outputs, home = Path(os.environ["GUEST_OUTPUTS"]), harness.new_directory()
        shutil.copy(outputs / "scenes", home)
        return shutil.copy(outputs / "crashed.core", home / "core")

    def test_without_its_code_no_thread_is_said_to_be_in_user_code(self):
        core = self.core()
        (core.parent / "scenes").unlink()
        self.assertEqual(verdicts(self.report(core)), {"user/unknown": 8, "user/": 2})


if __name__ == "__main__":
    harness.main()
