# The debugger's side of pyframes, which `pyframes-wake` loads. docs/internals.md explains how it works.
#
# Descriptors 800 to 804 are those of `enum wire_slot` in jit-reader/wire.h.
# Expressions here are parsed in the language of the selected frame, so they are kept plain.
# They have no string: in Rust, the debugger would call the target's malloc to hold it.
# While $pyframes_quiet is set, a stop and a resumption have nothing to do.
# pyframes-safely runs a command under `thread apply N -q -s`, which swallows errors, drops the cached
# frames, and restores the selected one.
# `interpreter-exec` must not be used: in a script it crashes gdb 12 and older.

# Once the cached frames have been dropped, this makes the debugger call the module.
define pyframes-call-module
  if $fp
  end
end

define pyframes-unwind
  pyframes-call-module
  pyframes-set $pyframes_has_frame 1
end

# Calls the module where nothing unwinds. The debugger then offers it every JIT object again.
define pyframes-reload
  pyframes-set $pyframes_loaded 0
  jit-reader-unload
  pyframes-load-module
  pyframes-set $pyframes_loaded 1
end

define pyframes-safely
  if $_thread
    eval "thread apply %d -q -s $arg0", $_thread
  else
    $arg0
  end
end

# The worker's first reply defines these two anew, from its tables of processors.
define pyframes-describe-registers
end

# Sets $pyframes_known_processor, unless the selected frame is of another, such as a GPU.
define pyframes-check-processor
  pyframes-set $pyframes_known_processor 0
end

define pyframes-describe-start
  printf "\n@shield\n%d\n", $pyframes_shield
  echo \n@user\n
  show user
end

define pyframes-describe-attach
  echo \n@mappings\n
  eval "thread apply %d -q -s info proc mappings", $_thread
end

define pyframes-describe-stop
  pyframes-describe-start
  echo \n@sysroot\n
  show sysroot
  echo \n@addresses\n
  show print address
  echo \n@threads\n
  thread apply all -ascending -c pyframes-describe-registers
end

define pyframes-describe-show
  pyframes-describe-stop
  echo \n@files\n
  info target
  pyframes-describe-attach
  echo \n@auxv\n
  eval "thread apply %d -q -s info auxv", $_thread
end

define pyframes-describe-breakpoints
  echo \n@breakpoints\n
  info breakpoints
end

define pyframes-describe-selection
  printf "@selected\n%lx %lx\n", $pc, $sp
  eval "thread apply %d -q -s pyframes-describe-thread", $_thread
end

define pyframes-describe-thread
  printf "@top\n%lx %lx\n", $pc, $sp
end

define pyframes-describe-levels
  pyframes-describe-selection
  echo \n@levels\n
  frame apply all -q -s printf "%lx %lx\n", $pc, $sp
end

define pyframes-describe-expression
  pyframes-describe-selection
  echo \n@expression\n
  maint show test-settings string-noescape
  echo \n@frame\n
  with print frame-info short-location -- with print frame-arguments none -- frame
end

define pyframes-describe-address
  printf "%lx", $arg0
end

define pyframes-describe-addresses
  pyframes-describe-expression
  echo \n@root\n
  eval "thread apply %d -q -s pyframes-describe-address $pyframes_root", $_thread
  echo \n@whole\n
  eval "thread apply %d -q -s pyframes-describe-address $pyframes_whole", $_thread
end

define pyframes-describe-numbers
  echo \n@numbers\n
  thread apply all -q -s printf "%d %lx\n", $_thread, $sp
end

define pyframes-describe-signal
  printf "signal %d %d %d %lx\n", $_inferior, $_siginfo.si_signo, $_siginfo.si_code, $_siginfo._sifields._sigfault.si_addr
end

# Fortran has no `.` for a member.
define pyframes-describe-signal-in-c
  with language c -- pyframes-describe-signal
end

define pyframes-describe-signals
  echo \n@signals\n
  eval "thread apply %d -s pyframes-describe-signal-in-c", $_thread
  thread apply all -s pyframes-describe-signal-in-c
end

define pyframes-describe-nothing
end

define pyframes-describe
  echo \n@verb\n$arg0\n@argument\n$arg2\n
  printf "@state\n%d %d %d %d", $_inferior, $_thread, $_gdb_major, $pyframes_eager
  printf " %lx %lx", $pyframes_file, $pyframes_overlay
  printf " %lx %lx %lx %d\n", $pyframes_pc, $pyframes_sp, $pyframes_python_pc, $pyframes_displays
  pyframes-describe-$arg1
  echo \n@end\n
end

# pyframes-ask VERB DESCRIPTION ARGUMENT: send a request, and run the script that comes back.
define pyframes-ask
  # The last reply must not pass for this one, even if the shell does not run.
  dump binary value /proc/self/fd/802 0
  pyframes-set $pyframes_answered 0
  pyframes-save-shell-status
  pipe -d || pyframes-describe $arg0 $arg1 $arg2 || PATH=/usr/bin:/bin:$PATH cat >/proc/self/fd/801 2>/dev/null; echo '?' >/proc/self/fd/800
  pyframes-restore-shell-status
  pyframes-set $pyframes_waiting 1
  pyframes-set $pyframes_has_frame 0
  if $_thread
    pyframes-safely pyframes-unwind
    # In non-stop mode, the selected thread may be running.
    if $pyframes_has_frame
    else
      thread apply all -q -s pyframes-unwind
    end
    source /proc/self/fd/802
  else
    pyframes-set $pyframes_has_frame 1
  end
  if $pyframes_waiting
    if $pyframes_has_frame
      pyframes-safely pyframes-reload
      source /proc/self/fd/802
    else
      dump binary value /proc/self/fd/800 0
    end
  end
end

# As pyframes-ask, for a request of the user's own.
define pyframes-ask-aloud
  pyframes-ask $arg0 $arg1 $arg2
  if $pyframes_answered
  else
    echo pyframes: the request failed, so there is no answer. `pyframes dump` works in a shell.\n
  end
end

define pyframes-save-shell-status
  pyframes-set $pyframes_exitcode $_shell_exitcode
  pyframes-set $pyframes_exitsignal $_shell_exitsignal
end

define pyframes-restore-shell-status
  pyframes-set $_shell_exitcode $pyframes_exitcode
  pyframes-set $_shell_exitsignal $pyframes_exitsignal
end

# With PyTorch loaded, listing the files and mappings takes ten times as long as the stop itself. So
# they are left out until the worker's reply says that it needs them.
define pyframes-build
  pyframes-set $pyframes_quiet 0
  pyframes-stop-glancing
  if $pyframes_files_known
    pyframes-ask show stop files-known
  end
  if $pyframes_files_known
  else
    pyframes-ask show show -
  end
end

define pyframes-forget-files
  pyframes-set $pyframes_files_known 0
  pyframes-stop-glancing
end

define pyframes-forget-symbols
  pyframes-set $pyframes_file 0
  pyframes-stop-glancing
end

define pyframes-stop-glancing
  pyframes-set $pyframes_glance 0
end

# pyframes-shown SPLICED MAY_GLANCE HAS_PYTHON: the last line of a reply that has shown a stop.
define pyframes-shown
  pyframes-set $pyframes_spliced $arg0
  pyframes-set $pyframes_glance $arg1*$_inferior
  pyframes-set $pyframes_has_python $arg2
  pyframes-set $pyframes_fresh $_inferior
end

# Show a stop with no description of it, and so with no shell: the module reads the threads'
# registers itself. Frame 0 must be selected. Each line here is paid for at every step of an IDE.
define pyframes-glance
  # This stands as the reply unless the module is called.
  dump binary value /proc/self/fd/802 $pyframes_no_reply
  dump binary value /proc/self/fd/800 0x21
  eval "thread apply %d -q -s pyframes-call-module", $_thread
  source /proc/self/fd/802
end

# The reply to a glance that needed nothing new.
define pyframes-glanced
  if $pyframes_spliced
  else
    pyframes-shown 1 1 1
  end
end

define pyframes-glance-failed
  dump binary value /proc/self/fd/800 0
  pyframes-stop-glancing
  pyframes-stopped-in-full
end

# Put the Python frames of this stop in place, unless they are.
define pyframes-show
  if $pyframes_on
    if $_thread
      if $pyframes_fresh - $_inferior
        pyframes-hide
        pyframes-note-selection
        pyframes-safely pyframes-build
        pyframes-restore-selection
      end
    end
  end
end

# After Ctrl-C in the middle of unwinding, gdb takes the frames that it has cached for the whole stack.
define pyframes-show-anew
  if $pyframes_spliced
    pyframes-safely echo
  end
  pyframes-show
end

# MI's stack commands run no hook, so there the frames are built at each stop.
define pyframes-show-if-eager
  if $pyframes_eager
    pyframes-show
  end
end

# After a command that took the frames away and did not run the target, such as `watch`.
define pyframes-show-again
  if $pyframes_python_pc + $pyframes_eager
    pyframes-show
  end
end

# A pointer to an object gets its caption. A program may load Python soon after its start.
define pyframes-show-values
  if $pyframes_has_python + $pyframes_claims + $pyframes_eager
    pyframes-show
  end
end

# The user may have written to an object, so the stop must be read again.
define pyframes-note-change
  if $pyframes_spliced
    pyframes-set $pyframes_fresh 0
  end
end

# From the first display in a Python frame, variables are kept true at every stop.
define pyframes-before-display
  pyframes-show-again
  if $pyframes_spliced > $pyframes_displays + $pyframes_eager
    pyframes-check-processor
    if $pyframes_known_processor
      if $pc >= 0x7ff0000000000000
        pyframes-set $pyframes_displays 1
        pyframes-hide
        pyframes-show
      end
    end
  end
end

# Take the Python frames away. One that is selected gives way to the real frame that runs it, and
# is selected again by the next pyframes-show, unless the selection or the target has moved.
define pyframes-hide
  if $pyframes_fresh
    pyframes-set $pyframes_fresh 0
  end
  if $pyframes_spliced
    pyframes-stop-trusting
    pyframes-set $pyframes_python_pc 0
    pyframes-note-selection
    if $pyframes_python_pc
      pyframes-safely pyframes-ask-for-host
    end
    pyframes-set $pyframes_spliced 0
    dump binary value /proc/self/fd/800 0
    pyframes-safely echo
    pyframes-restore-selection
    if $pyframes_python_pc
      pyframes-set $pyframes_host_pc $pc
      pyframes-set $pyframes_host_sp $sp
    end
  end
end

define pyframes-ask-for-host
  if $pyframes_on
    pyframes-ask host nothing -
  end
end

# The debugger restores a selection by its level and its id, and may abort if it finds neither. So
# the stack changes only while frame 0 is selected. This notes the selected frame by its pc, its sp,
# and the number of frames further out that it is inlined into. A Python frame is noted in
# $pyframes_python_pc, with the nearest real frame in its place.
define pyframes-note-selection
  pyframes-set $pyframes_has_frame 0
  pyframes-set $pyframes_sp 0
  pyframes-check-processor
  if $pyframes_known_processor
    if $_thread
      pyframes-safely pyframes-reread-registers
    end
  end
  if $pyframes_has_frame
    if $pyframes_python_pc
      if $pc - $pyframes_host_pc
        pyframes-set $pyframes_python_pc 0
      end
      if $sp - $pyframes_host_sp
        pyframes-set $pyframes_python_pc 0
      end
    end
    if $pc >= 0x7ff0000000000000
      pyframes-set $pyframes_python_pc $pc
      pyframes-leave-python-frame
    end
    pyframes-set $pyframes_pc $pc
    pyframes-set $pyframes_sp $sp
    pyframes-leave-noted-frame
    pyframes-set $pyframes_inlined $pyframes_climbed
    down-silently 0x7fffffff
  end
end

# Go up until pc or sp is not the noted one, and count the frames between in $pyframes_climbed.
# With a count, `up` stays at the outermost frame without an error; the count then reaches 0x40.
define pyframes-leave-noted-frame
  pyframes-set $pyframes_climbed 0
  while $pyframes_climbed < 0x40
    up-silently 1
    if $sp - $pyframes_sp
      loop_break
    end
    if $pc - $pyframes_pc
      loop_break
    end
    pyframes-set $pyframes_climbed $pyframes_climbed+1
  end
end

# From frame 0, select the noted frame or, if it is gone, the first that is not further in.
define pyframes-restore-selection
  if $pyframes_sp
    pyframes-find-noted-frame
    if $pyframes_climbed < 0x40
      pyframes-leave-noted-frame
      if $pyframes_climbed < 0x40
        if $pyframes_inlined < $pyframes_climbed
          pyframes-set $pyframes_climbed $pyframes_inlined
        end
        down-silently $pyframes_climbed+1
      end
    else
      down-silently 0x7fffffff
      up-silently $pyframes_nearest
    end
    pyframes-follow-selection
  end
end

# This leaves 0x40 in $pyframes_climbed if it reaches the outermost frame, and the level of the
# nearest in $pyframes_nearest.
define pyframes-find-noted-frame
  pyframes-set $pyframes_climbed 0
  pyframes-set $pyframes_level 0
  pyframes-set $pyframes_nearest 0
  while $pyframes_climbed < 0x40
    if $sp - $pyframes_sp
      if $sp < $pyframes_sp
        pyframes-set $pyframes_nearest $pyframes_level+1
      end
    else
      if $pc - $pyframes_pc
      else
        loop_break
      end
    end
    pyframes-set $pyframes_last_pc $pc
    pyframes-set $pyframes_last_sp $sp
    up-silently 1
    pyframes-set $pyframes_level $pyframes_level+1
    pyframes-set $pyframes_climbed $pyframes_climbed+1
    if $sp - $pyframes_last_sp
      pyframes-set $pyframes_climbed 0
    end
    if $pc - $pyframes_last_pc
      pyframes-set $pyframes_climbed 0
    end
  end
end

# No process has memory at a Python frame's pc. The TUI's assembly window crashes on that, and
# `info frame` fails. So for those the debugger reads code from its files, where ours has some.
define pyframes-follow-selection
  pyframes-stop-trusting
  if $pyframes_spliced > $pyframes_eager
    pyframes-check-processor
    if $pyframes_known_processor
      if $pc >= 0x7ff0000000000000
        pyframes-trust-files
      end
    end
  end
end

define pyframes-before-info-frame
  pyframes-show
  if $pyframes_spliced
    pyframes-trust-files
  end
end

define pyframes-trust-files
  if $_gdb_setting($pyframes_trust_setting)
  else
    set trust-readonly-sections on
    pyframes-set $pyframes_trusting 1
  end
end

define pyframes-stop-trusting
  if $pyframes_trusting > $pyframes_overlay_trusts
    pyframes-set $pyframes_trusting 0
    set trust-readonly-sections off
  end
end

define pyframes-trust-for-overlay
  pyframes-set $pyframes_overlay_trusts 1
  pyframes-trust-files
end

define pyframes-forget-overlay
  pyframes-set $pyframes_overlay 0
  pyframes-set $pyframes_overlay_trusts 0
  pyframes-stop-trusting
end

# The module may have mended the pc: see steps_mend_return().
define pyframes-reread-registers
  if $_gdb_major < 0xb
    # By `eval`, as newer debuggers warn when they so much as read the name.
    eval "flushregs"
  else
    maint flush register-cache
  end
  pyframes-unwind
end

define pyframes-leave-python-frame
  while $pc >= 0x7ff0000000000000
    down-silently
  end
end

define pyframes-before-resuming
  if $pyframes_quiet
  else
    pyframes-prepare-to-resume
  end
end

define pyframes-prepare-to-resume
  pyframes-hide
  if $pyframes_new_breakpoints
    pyframes-set $pyframes_new_breakpoints 0
    if $pyframes_on
      pyframes-safely pyframes-send-breakpoints
    end
  end
end

define pyframes-send-breakpoints
  pyframes-ask breakpoints breakpoints -
end

define pyframes-note-breakpoint
  pyframes-set $pyframes_quiet 0
  pyframes-set $pyframes_new_breakpoints 1
end

define pyframes-before-new-target
  pyframes-set $pyframes_quiet 0
  pyframes-set $pyframes_claims 4
  pyframes-forget-files
  pyframes-hide
  pyframes-set $pyframes_python_pc 0
  pyframes-forget-symbols
  if $pyframes_overlay
    pyframes-forget-overlay
    remove-symbol-file /proc/self/fd/804
  end
end

define pyframes-before-running
  pyframes-before-new-target
  if $pyframes_eager
    pyframes-note-breakpoint
  end
  pyframes-before-resuming
end

define pyframes-before-attaching
  pyframes-before-new-target
  pyframes-set $pyframes_attaching $pyframes_slow_attach
end

define pyframes-after-new-target
  pyframes-claim-commands
  pyframes-show-if-eager
end

define pyframes-wake-attach
  pyframes-ask attach attach -
end

define pyframes-stopped
  if $pyframes_glance - $_inferior
    pyframes-stopped-in-full
  else
    # Any of these is work that a glance does not do.
    if $pyframes_claims + $pyframes_attaching + $pyframes_trusting + $pyframes_python_pc
      pyframes-stopped-in-full
    else
      pyframes-glance
    end
  end
end

# CPython's commands come with its library, soon after a start. To claim ours at each of a thousand
# stops would slow them all.
define pyframes-stopped-in-full
  # Frames that are still in place were not taken away for a call such as `print f()`. After one, the
  # debugger selects the same frame again, and must find it.
  pyframes-set $pyframes_was_spliced $pyframes_spliced
  pyframes-hide
  pyframes-set $pyframes_python_pc 0
  if $pyframes_claims
    pyframes-set $pyframes_claims $pyframes_claims-1
    pyframes-claim-commands
  end
  if $pyframes_eager + $pyframes_displays + $pyframes_was_spliced
    pyframes-show
  end
  if $pyframes_attaching
    pyframes-set $pyframes_attaching 0
    if $pyframes_on
      pyframes-safely pyframes-wake-attach
    end
  end
  if $pyframes_claims + $pyframes_eager + $pyframes_displays + $pyframes_new_breakpoints + $pyframes_was_spliced
  else
    pyframes-set $pyframes_quiet 1
  end
end

define pyframes-new-ui
  pyframes-set $pyframes_quiet 0
  pyframes-set $pyframes_eager 1
  pyframes-hide
  pyframes-show-if-eager
end

# A debugger holds one JIT reader, so ours makes way for the user's.
define pyframes-before-reader-load
  if $pyframes_loaded
    jit-reader-unload
  end
end

define pyframes-before-reader-unload
  if $pyframes_loaded
    pyframes-before-new-target
    pyframes-set $pyframes_loaded 0
    pyframes-set $pyframes_on 0
  end
end

# pyframes-query VERB DESCRIPTION ARGUMENT, for a command that needs a stopped thread.
define pyframes-query
  pyframes-show
  if $pyframes_on
    if $_thread
      pyframes-ask-aloud $arg0 $arg1 $arg2
    else
      echo Unable to locate python frame: no process or core file is loaded\n
    end
  else
    pyframes-say-off
  end
end

define pyframes-say-off
  echo Python frames are off in this debugger: restart it, or use `pyframes dump` in a shell.\n
end

document pyframes
Python and Numba frames in the debugger's own stack.
They appear in backtrace, frame, up, down, list, info args, info locals and print.
See also py-bt, py-bt-full, py-up, py-down, py-list, py-locals and py-print.
end

define pyframes-view
  if $pyframes_on
    pyframes-hide
    pyframes-ask-aloud view nothing $arg0
    pyframes-show-again
  else
    pyframes-say-off
  end
end
document pyframes view
Choose the frames that the stack has.
Usage: pyframes view [full|brief|off]
full   every native frame, and the Python frames (the default)
brief  without the interpreter's and the Numba dispatcher's plumbing
off    without Python frames
end

define pyframes-status
  pyframes-show
  if $pyframes_on
    pyframes-ask-aloud status nothing -
  else
    pyframes-say-off
  end
end
document pyframes status
Say what pyframes found in the target, and what it did not.
end

define pyframes-threads
  pyframes-show
  if $pyframes_on
    pyframes-ask-aloud threads numbers -
  else
    pyframes-say-off
  end
end
document pyframes threads
List the threads with their names in `threading`, the GIL, and their Python lines.
end

define pyframes-why
  pyframes-show
  if $pyframes_on
    if $_thread
      pyframes-ask-aloud why signals -
    else
      pyframes-ask-aloud why nothing -
    end
  else
    pyframes-say-off
  end
end
document pyframes why
Say what the target's fault was, or what its threads are waiting for.
end

define pyframes-claim-commands
  pyframes-source py-commands
  pyframes-source py-help
end

# A variable that has never been set is looked for among all the target's symbols, at each use.
pyframes-set $pyframes_quiet 0
pyframes-set $pyframes_fresh 0
pyframes-set $pyframes_spliced 0
pyframes-set $pyframes_eager 0
pyframes-set $pyframes_displays 0
pyframes-set $pyframes_has_python 1
pyframes-set $pyframes_file 0
pyframes-set $pyframes_files_known 0
pyframes-set $pyframes_glance 0
with language c -- set var $pyframes_no_reply = "pyframes-glance-failed\n"
pyframes-set $pyframes_overlay 0
pyframes-set $pyframes_attaching 0
pyframes-set $pyframes_slow_attach 0
pyframes-set $pyframes_new_breakpoints 0
pyframes-set $pyframes_claims 4
pyframes-set $pyframes_pc 0
pyframes-set $pyframes_sp 0
pyframes-set $pyframes_python_pc 0
pyframes-set $pyframes_trusting 0
pyframes-set $pyframes_overlay_trusts 0
if $_isvoid($pyframes_shield)
  pyframes-set $pyframes_shield 0
end
# A command must not be replaced while it runs.
if $pyframes_in_py
  pyframes-source py-help
else
  pyframes-claim-commands
end
if $pyframes_on
  pyframes-ask start start -
end
pyframes-show-if-eager
