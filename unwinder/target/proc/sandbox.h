/** What a container's seccomp filter, or a kernel such as gVisor, keeps from this process. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

#define SANDBOX_FIX(call)                                                                          \
    "allow " call " in the seccomp profile: in Docker, --security-opt seccomp=unconfined; in "     \
    "Kubernetes, securityContext.seccompProfile.type: Unconfined"

/** Whether a filter refuses ptrace, process_vm_readv or perf_event_open, or kills for it. */
bool sandbox_forbids(int call);

/** Whether /proc does not say which system call a thread is in, nor which signals it handles. */
bool sandbox_hides_calls(void);
