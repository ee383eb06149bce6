#pragma once

/**
 * A thread that hits a breakpoint while the debugger is stopping it keeps the debugger's SIGSTOP
 * pending. If the debugger is then killed, that signal stops the process, and no one resumes it.
 */

/** If the debugger ends while this process is at its stop, resume it. 0 for no process. */
void orphan_watch(int pid);
