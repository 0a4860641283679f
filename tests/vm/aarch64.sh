# shellcheck shell=sh
suites test_aarch64 \
    test_unwind.Stacks.test_signal_handler \
    test_unwind.Stacks.test_fibre \
    test_unwind.Layout.test_vdso \
    test_unwind.Layout.test_anonymous_code \
    test_locks.Locks.test_a_spinlock \
    test_real_waits.Waits.test_glibc \
    test_lock_counts.Misuse.test_both_orders_and_wrong_unlocks \
    test_polls.Origins.test_each_descriptor_has_its_maker
suites --static test_aarch64.Repairs.test_transfers \
    test_aarch64.Leaves.test_an_interrupt_settles_what_the_stack_leaves_open \
    test_unwind.Stacks.test_signal_handler \
    test_real_waits.Waits.test_glibc
