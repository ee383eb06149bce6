# What every debugger reads as it starts. gdb is slow to read a script, so the rest waits until there is a
# target; and the build takes comments and indents out.

# _pyframes-set VARIABLE VALUE. In Ada and Pascal `=` only compares, so the first test holds there alone.
# `if` evaluates the assignment, since `set` has a hook.
define _pyframes-set
  if $pyframes_zero = 0
    if $arg0 := $arg1
    end
  else
    if $arg0 = $arg1
    end
  end
end

define _pyframes-wake
  if $pyframes_asleep
    _pyframes-set $pyframes_asleep 0
    _pyframes-source commands
  end
end

# A program that has exited needs nothing.
define _pyframes-on-stop
  if $pyframes_quiet
  else
    if $pyframes_asleep
      if $_thread
        _pyframes-wake
        _pyframes-stopped
      end
    else
      _pyframes-stopped
    end
  end
end

# _pyframes-query VERB DESCRIPTION ARGUMENT
define _pyframes-query
  _pyframes-wake
  _pyframes-show
  _pyframes-ask-aloud $arg0 $arg1 $arg2
end

define _pyframes-py
  _pyframes-set $pyframes_in_py 1
  _pyframes-query py-$arg0 $arg1 $arg2
end

# _pyframes-py-control COMMAND OCCASION COUNT
define _pyframes-py-control
  _pyframes-wake
  if $pyframes_on
    _pyframes-wake-control
    _pyframes-$arg0 $arg1 $arg2
  else
    _pyframes-ask-aloud - - -
  end
end

define _pyframes-greet
  printf "@0 verb\ngreet\n@0 state\n0 0 %d\n@0 user\n", $_gdb_major
  show user
  echo @0 end\n
end

define _pyframes-after-startup
  if $pyframes_starting
    _pyframes-set $pyframes_starting 0
    _pyframes-after-new-target
  end
end

define pyframes
  _pyframes-wake
  help pyframes
end
define-prefix pyframes

define pyframes view
  _pyframes-wake
  _pyframes-hide
  if $argc
    _pyframes-ask-aloud view nothing $arg0
  else
    _pyframes-ask-aloud view nothing -
  end
  _pyframes-show-again
end

define pyframes status
  _pyframes-query status nothing -
end

define pyframes tasks
  _pyframes-query tasks nothing -
end

define pyframes threads
  _pyframes-query threads numbers -
end

# A fast stop may not have seen an mprotect(), so the stop is read again.
define pyframes why
  _pyframes-wake
  _pyframes-note-change
  _pyframes-query why signals -
end

define pyframes set
  if $argc > 1
    _pyframes-py-control control $arg0-$arg1 -
  else
    echo Usage: pyframes set monitor|just-my-code on|off\n
  end
end

define py-next
  if $argc
    _pyframes-py-control py-step py-next $arg0
  else
    _pyframes-py-control py-step py-next 1
  end
end

define py-step
  if $argc
    _pyframes-py-control py-step py-step $arg0
  else
    _pyframes-py-control py-step py-step 1
  end
end

define py-finish
  _pyframes-py-control py-step py-finish 1
end

define py-condition
  _pyframes-wake
  maint set test-settings string-noescape -
  if $argc
    eval "maint set test-settings string-noescape %d", $arg0
  end
  if $argc > 1
    eval "maint set test-settings string-noescape %d $arg1", $arg0
  end
  _pyframes-py-control control py-condition -
end

define py-catch
  if $argc > 1
    echo Usage: py-catch [CLASS|uncaught]\n
  else
    if $argc
      py-break raise $arg0
    else
      py-break raise
    end
  end
end

define py-break
  if $argc
    _pyframes-wake
    maint set test-settings string-noescape $arg0
    _pyframes-set $pyframes_index 1
    while $pyframes_index < $argc
      set var $pyframes_text = $_gdb_maint_setting_str($pyframes_text_setting)
      eval "maint set test-settings string-noescape %s $arg%d", $pyframes_text, $pyframes_index
      _pyframes-set $pyframes_index $pyframes_index+1
    end
    _pyframes-py-control control py-break -
    _pyframes-note-breakpoint
  else
    echo Usage: py-break FUNCTION|FILE:LINE [if CONDITION]\n
  end
end

with language c -- set var $pyframes_trust_setting = "trust-readonly-sections"
with language c -- set var $pyframes_text_setting = "test-settings string-noescape"
with language c -- set var $pyframes_zero = 0, $pyframes_async_setting = "mi-async", $pyframes_non_stop_setting = "non-stop"
with language c -- set var $pyframes_no_reply = "_pyframes-fast-stop-failed\n"
_pyframes-set $pyframes_asleep 1
_pyframes-set $pyframes_exitcode $_shell_exitcode
_pyframes-set $pyframes_loaded 1
source /proc/self/fd/802
_pyframes-source py-commands
if $_thread
  _pyframes-wake
else
  # The worker wakes it if the command line names a target, and otherwise sets hooks that will.
  pipe -d || _pyframes-greet || pyframes-request
  _pyframes-set $_shell_exitcode $pyframes_exitcode
  jit-reader-unload
  _pyframes-load-module
  source /proc/self/fd/802
end
