# What every debugger reads as it starts. gdb reads a script a byte at a time, with two system calls
# for each, so the rest waits until there is a target; and the build takes comments and indents out.

# pyframes-set VARIABLE VALUE. In Ada and Pascal `=` only compares, which the probe finds out.
# `if` evaluates the assignment, since `set` has a hook.
define pyframes-set
  if $pyframes_probe = 1
  end
  if $pyframes_probe
    if $pyframes_probe = 0
    end
    if $arg0 = $arg1
    end
  else
    if $arg0 := $arg1
    end
  end
end

define pyframes-wake
  if $pyframes_asleep
    pyframes-set $pyframes_asleep 0
    pyframes-source commands
  end
end

# A program that has exited needs nothing.
define pyframes-on-stop
  if $pyframes_quiet
  else
    if $_thread
      pyframes-wake
    end
    if $pyframes_asleep
    else
      pyframes-stopped
    end
  end
end

define pyframes-py
  pyframes-set $pyframes_in_py 1
  pyframes-wake
  pyframes-query py-$arg0 $arg1 $arg2
end

define pyframes-after-startup
  if $pyframes_starting
    pyframes-set $pyframes_starting 0
    pyframes-after-new-target
  end
end

define pyframes
  pyframes-wake
  help pyframes
end
define-prefix pyframes

define pyframes view
  pyframes-wake
  if $argc
    pyframes-view $arg0
  else
    pyframes-view -
  end
end

define pyframes status
  pyframes-wake
  pyframes-status
end

define pyframes threads
  pyframes-wake
  pyframes-threads
end

define pyframes why
  pyframes-wake
  pyframes-why
end

with language c -- set var $pyframes_trust_setting = "trust-readonly-sections"
with language c -- set var $pyframes_text_setting = "test-settings string-noescape"
pyframes-set $pyframes_asleep 1
pyframes-set $pyframes_exitcode $_shell_exitcode
pyframes-set $pyframes_loaded 1
source /proc/self/fd/802
pyframes-source py-commands
if $_thread
  pyframes-wake
else
  # The worker wakes it if the command line names a target, and otherwise sets hooks that will.
  eval "pipe -d || show user || { echo @verb; echo greet; echo @state; echo 0 0 %d; echo @user; PATH=/usr/bin:/bin:$PATH cat && echo @end; } >/proc/self/fd/801 2>/dev/null; echo '?' >/proc/self/fd/800", $_gdb_major
  pyframes-set $_shell_exitcode $pyframes_exitcode
  jit-reader-unload
  pyframes-load-module
  source /proc/self/fd/802
end
