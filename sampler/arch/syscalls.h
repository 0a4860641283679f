/* Gives every system call that stackshot knows a SYS_ number, on any processor and old headers. */
#pragma once

#include <sys/syscall.h>

#if !defined(SYS_io_pgetevents) && defined(__x86_64__)
#define SYS_io_pgetevents 333
#elif !defined(SYS_io_pgetevents)
#define SYS_io_pgetevents 292
#endif

/* From 424 on, all processors have the same numbers. */
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

/* Newer processors lack these. Each gets a number that no kernel uses, so that it never matches. */
#ifndef SYS_poll
#define SYS_poll 1000
#endif
#ifndef SYS_select
#define SYS_select 1001
#endif
#ifndef SYS_epoll_wait
#define SYS_epoll_wait 1002
#endif
#ifndef SYS_pause
#define SYS_pause 1003
#endif
#ifndef SYS_open
#define SYS_open 1004
#endif
#ifndef SYS_creat
#define SYS_creat 1005
#endif
#ifndef SYS_fork
#define SYS_fork 1006
#endif
#ifndef SYS_vfork
#define SYS_vfork 1007
#endif
