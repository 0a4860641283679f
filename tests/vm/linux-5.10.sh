# shellcheck shell=sh
echo 1 >/proc/sys/kernel/yama/ptrace_scope
echo 3 >/proc/sys/kernel/perf_event_paranoid
suites test_restricted
