"""The programs that provoke an interrupt into changing a call, for the tests and the benchmark."""
import itertools
import os
import shutil

import harness
from watched import INTERRUPTING, target

OTHER_USER = harness.NOBODY - 1


def cases(program, text):
    return [(program, *case.split()) for case in text.split(",")]


TRANSFERS = cases("transfers", """
    write pipe, write unix, write tcp, write terminal, writev pipe, writev unix, writev tcp,
    writev terminal, sendto unix, sendto tcp, sendmsg unix, sendmsg tcp, sendmmsg unix,
    sendmmsg tcp, sendfile unix, sendfile tcp, splice unix, splice tcp, recv unix, recv tcp,
    recvmsg unix, recvmsg tcp, recv unix lowat, read tcp lowat,
    write pipe handled, writev tcp handled, sendmmsg unix restarted, write terminal restarted,
    recv tcp handled, recvmsg unix restarted, sendfile unix handled, write pipe ignored,
    sendmsg tcp ignored, recv unix ignored timed, sendfile tcp nonblocking,
    write terminal nonblocking, write tcp timed, writev unix timed, sendto tcp expiring,
    sendmmsg unix expiring, recv tcp expiring, writev tcp filtered, recvmsg tcp filtered,
    sendmsg unix rights, recvmsg unix control, sendto tcp zerocopy, sendto unix urgent""")
# These are short by nature, and need no repair.
UNREPAIRED = cases("transfers", "write pipe nonblocking, sendmsg tcp nonblocking")
DEAD_ENDS = cases("dead_ends", """
    write pipe, write unix, writev unix blocked, sendto unix, write tcp asleep, recv tcp,
    sendfile unix, sendfile file, copy_file_range file, copy_file_range file blocked""")
# A reset between two steps of a repair is reported one call early: see docs/safety.md.
SUDDEN_RESETS = cases("dead_ends", "write tcp")
ENTERING = cases("entering", """
    zero, urandom, getrandom, getdents, ioctl, epoll, sigtimedwait, semtimedop, io_getevents,
    io_uring, recvmmsg, recv, connect""")
IGNORED = cases("ignored_signal", """
    SIGWINCH 1000, SIGURG 30000, SIGPIPE 200000, SIGCHLD 2000, SIGCHLD 100000, SIGCHLD 2000 worker,
    SIGCHLD 100000 worker""")

# The --stop mode, whether it is a user who is denied perf, and whether stackshot keeps to one CPU
# and the target to another.
SETTINGS = [(mode, denied, apart) for apart, denied, mode in
            itertools.product((False, True), (False, True), INTERRUPTING)]


def denied_perf():
    return [*harness.ordinary_user(), harness.build("without.c"), "perf"]


def commands(case, denied, apart):
    """The target's command, and the prefix for stackshot's."""
    cpus = sorted(os.sched_getaffinity(0))
    program, prefix = [target(case[0]), *case[1:]], []
    if denied:
        program, prefix = [*harness.ordinary_user(), *program], denied_perf()
    if apart:
        return ["taskset", "-c", cpus[0], *program], ["taskset", "-c", cpus[-1], *prefix]
    return program, prefix


def set_uid_program():
    """It gives the rights of a user who owns nothing else."""
    program = shutil.copy(target("set_uid"), harness.new_directory())
    os.chown(program, OTHER_USER, OTHER_USER)
    os.chmod(program, 0o4755)
    return program
