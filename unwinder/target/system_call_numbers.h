/** This processor's numbers for the system calls that <sys/syscall.h> may lack. */
#pragma once

#include <sys/syscall.h>

// The numbers below are the same on every processor.
#ifndef SYS_getrandom
#define SYS_getrandom (SYS_write == 1 ? 318 : 278)
#endif
enum { CALL_IO_URING_ENTER = 426, CALL_CLONE3 = 435, CALL_EPOLL_PWAIT2 = 441 };
enum { CALL_PIDFD_OPEN = 434, CALL_PIDFD_GETFD = 438 };

#ifdef SYS_epoll_wait
enum { CALL_EPOLL_WAIT = SYS_epoll_wait };
#else
enum { CALL_EPOLL_WAIT = -2 }; // that of no call
#endif
