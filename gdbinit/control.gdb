# Python breakpoints and steps. This is read when there is first one. See docs/internals.md.

define _pyframes-describe-control
  if $_thread
    _pyframes-section threads
    eval "thread apply %d -s _pyframes-describe-processor", $_thread
  end
  _pyframes-describe-breakpoints
  _pyframes-section skips
  info skip
  _pyframes-describe-displays
  _pyframes-section settings
  printf "%lx %d %d\n", $pyframes_selected, $pyframes_going, $pyframes_cannot_call
  show can-use-hw-watchpoints
  show non-stop
  show breakpoint always-inserted
  show detach-on-fork
  show follow-fork-mode
  show print frame-info
  _pyframes-section expression
  maint show test-settings string-noescape
  # With none to save, the file is left as it is.
  dump binary value /proc/self/fd/805 0
  save breakpoints /proc/self/fd/805
end

# _pyframes-control OCCASION. While $pyframes_busy is set, the hooks leave our own commands alone.
define _pyframes-control
  _pyframes-set $pyframes_quiet 0
  _pyframes-set $pyframes_busy 1
  _pyframes-set $pyframes_again 0
  _pyframes-ask control control $arg0
  if $pyframes_again
    _pyframes-ask control control $arg0
  end
  _pyframes-set $pyframes_busy 0
end

# A cast depends on the language, and a pointer's size on the process.
define _pyframes-make-pointers
  set var $pyframes_bytes = (char *) 0, $pyframes_words = (char **) 0
end

# Runs a command of ours as C, whatever the frame's language, and drops what it prints.
define _pyframes-quietly-in-c
  _pyframes-save-shell-status
  pipe -d || _pyframes-in-c $arg0 || pyframes-discard
  _pyframes-restore-shell-status
end

# The worker has defined the command that makes the call.
define _pyframes-send-loader
  _pyframes-set $pyframes_refused 1
  _pyframes-quietly-in-c _pyframes-call-loader
  if $pyframes_refused
    echo pyframes: the monitor is not loaded, as this debugger cannot call a function of the process; try `pyframes set monitor off`, or another debugger.\n
    _pyframes-set $pyframes_again 1-$pyframes_cannot_call
    _pyframes-set $pyframes_cannot_call 1
  end
end

define _pyframes-add-internals
  _pyframes-set $pyframes_bpnum $bpnum
  _pyframes-quietly-in-c _pyframes-new-internals
  _pyframes-set $bpnum $pyframes_bpnum
end

# The worker is gone, so nothing would answer the internal breakpoints.
define _pyframes-end-control
  if $pyframes_control
    _pyframes-set $pyframes_control 0
    _pyframes-set $pyframes_box 0
    _pyframes-quietly-in-c _pyframes-delete-internals
    echo pyframes: breakpoints on Python code, and those with a py-condition, will no longer stop\n
  end
end

define _pyframes-delete-internal
  if $_isvoid($arg0)
  else
    delete $arg0
  end
end

define _pyframes-delete-internals
  _pyframes-set $pyframes_index 0
  while $pyframes_index < $pyframes_internals
    eval "_pyframes-delete-internal $pyframes_internal_%d", $pyframes_index
    _pyframes-set $pyframes_index $pyframes_index+1
  end
end

# _pyframes-typed OCCASION: a command is about to look for a Python line.
define _pyframes-typed
  _pyframes-set $pyframes_selected 0
  if $_thread
    eval "thread apply %d -q -s _pyframes-set $pyframes_selected $pc", $_thread
  end
  _pyframes-control $arg0
end

# The worker may unpark the thread, which changes its stack.
define _pyframes-control-resume
  _pyframes-hide-and-note
  _pyframes-set $pyframes_parked 0
  _pyframes-resume-others
  _pyframes-control $arg0
  _pyframes-set $pyframes_going 0
  _pyframes-restore-selection
end

# The worker defines this anew once the debugger keeps several processes.
define _pyframes-resume-others
end

define _pyframes-resume-other
  if $_inferior - $arg0
    thread apply $arg0.1 -q -s _pyframes-control resume
  end
end

# The debugger would announce a Python line with a trampoline's address, and as if in a new frame.
# $pyframes_stop_heading is an `enum heading`. $pyframes_heading has a bit for each setting to restore.
define _pyframes-trim-heading
  _pyframes-set $pyframes_trimmed 0
  if $pyframes_stop_heading * $_gdb_setting($pyframes_address_setting)
    set print address off
    _pyframes-set $pyframes_trimmed 1
  end
  if $pyframes_stop_heading > 1
    set print frame-info source-line
    _pyframes-set $pyframes_trimmed $pyframes_trimmed+2
  end
  _pyframes-set $pyframes_heading $pyframes_trimmed
end

define _pyframes-restore-printing
  _pyframes-set $pyframes_trimmed $pyframes_heading
  _pyframes-set $pyframes_heading 0
  if $pyframes_trimmed > 1
    set print frame-info auto
  end
  if $pyframes_trimmed - 2
    set print address on
  end
end

# _pyframes-py-step OCCASION COUNT. The worker says which command runs it.
define _pyframes-py-step
  _pyframes-set $pyframes_steps $arg1
  while $pyframes_steps > 0
    _pyframes-set $pyframes_steps $pyframes_steps-1
    _pyframes-control-resume $arg0
    _pyframes-set $pyframes_landed 0
    if $pyframes_command > 2
      continue
      # Else the landing's commands would run in the middle of the next step's preparation.
      if $pyframes_steps * $pyframes_landed
        _pyframes-after-running
      end
    else
      if $pyframes_command > 1
        finish
      else
        if $pyframes_command
          next
        else
          _pyframes-show-again
        end
      end
    end
    # A signal, a breakpoint or the program's end is not to be stepped past.
    if $pyframes_landed
    else
      loop_break
    end
  end
end

# An internal breakpoint that stops only for the hooks to run sets $pyframes_goes_on. On the CLI, its own
# commands then resume the target.
define _pyframes-control-stopped
  _pyframes-set $pyframes_parked 0
  if $pyframes_goes_on
    _pyframes-set $pyframes_goes_on 0
    _pyframes-set $pyframes_going 1
    if $pyframes_eager
      continue &
    end
  else
    if $pyframes_may_land
      _pyframes-set $pyframes_may_land 0
      _pyframes-if-fast _pyframes-try-landing _pyframes-describe-nothing
    end
    if $pyframes_parked
      _pyframes-show
    else
      _pyframes-control-stopped-in-full
    end
  end
end

# A fast stop that sets $pyframes_parked if a step has come to its own end, and else does nothing.
define _pyframes-try-landing
  if $_thread
    dump binary value /proc/self/fd/802 0
    _pyframes-signal-stop 0x5e
  end
end

define _pyframes-control-stopped-in-full
  if $_thread
    if $pyframes_box
      if $pyframes_replies
        _pyframes-set $pyframes_serial $pyframes_last_serial+1
      end
    end
  end
  _pyframes-set $pyframes_stop_heading 0
  _pyframes-control stop
  if $pyframes_serial
    _pyframes-set $pyframes_fast_stop 0
  end
  _pyframes-if-fast _pyframes-fast-stop _pyframes-stopped-in-full
  if $pyframes_parked
    _pyframes-show
  end
  _pyframes-set $pyframes_serial 0
  _pyframes-trim-heading
end

# A step that has ended at an internal breakpoint.
define _pyframes-announce
  _pyframes-set $pyframes_trimmed $pyframes_heading
  _pyframes-set $pyframes_heading 0
  frame
  _pyframes-set $pyframes_heading $pyframes_trimmed
end

define _pyframes-go-on
  if $pyframes_going
    continue
  else
    _pyframes-announce
  end
end

# See debugger/control/breakpoints/quiet_reply.h.
define _pyframes-run-quiet-reply
  _pyframes-set $pyframes_last_serial $pyframes_serial
  _pyframes-set $pyframes_serial $pyframes_serial+1
  if *$pyframes_replies - $pyframes_last_serial
    source /proc/self/fd/802
  else
    _pyframes-set $pyframes_line $pyframes_replies+1
    while *$pyframes_line
      _pyframes-set $pyframes_line $pyframes_line+1
      eval "%s", *($pyframes_line-1)
    end
  end
end

_pyframes-set $pyframes_last_serial 0
_pyframes-set $pyframes_goes_on 0
with language c -- set var $pyframes_may_land = $pyframes_cannot_call = $pyframes_going = $pyframes_started = $pyframes_internals = $pyframes_stop_heading = 0
with language c -- set var $pyframes_turn = 0L, $pyframes_boxed = -1L, $pyframes_address_setting = "print address"
_pyframes-set $pyframes_box 0
_pyframes-set $pyframes_words 0
_pyframes-set $pyframes_selected 0
