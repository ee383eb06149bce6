# The debugger's side of pyframes, which `_pyframes-wake` loads. docs/internals.md explains how it works.
#
# Descriptors 800 to 805 are those of `enum wire_slot` in jit-reader/wire.h.
# Expressions here are parsed in the language of the selected frame, so they are kept plain.
# They have no string: in Rust, the debugger would call the target's malloc to hold it.
# While $pyframes_quiet is set, a stop and a resumption have nothing to do.
# _pyframes-safely runs a command under `thread apply N -q -s`, which swallows errors, drops the cached
# frames, and restores the selected one.
# `interpreter-exec` must not be used: in a script it crashes gdb 12 and older.

# Once the cached frames have been dropped, this makes the debugger call the module.
define _pyframes-call-module
  if $fp
  end
end

define _pyframes-unwind
  _pyframes-call-module
  _pyframes-set $pyframes_has_frame 1
end

# Calls the module where nothing unwinds. The debugger then offers it every JIT object again.
define _pyframes-reload
  _pyframes-set $pyframes_loaded 0
  jit-reader-unload
  _pyframes-load-module
  _pyframes-set $pyframes_loaded 1
end

define _pyframes-safely
  if $_thread
    eval "thread apply %d -q -s $arg0", $_thread
  else
    $arg0
  end
end

# The worker's first reply defines these three anew, from its tables of processors.
define _pyframes-describe-registers
end

define _pyframes-describe-processor
end

# Sets $pyframes_known_processor, unless the selected frame is of another, such as a GPU.
define _pyframes-check-processor
  _pyframes-set $pyframes_known_processor 0
end

# What the debugger prints may have the target's text in it. So the worker's first reply defines this anew,
# with a random number that the target cannot know.
define _pyframes-section
  echo \n@0 $arg0\n
end

define _pyframes-describe-start
  _pyframes-section shield
  printf "%d\n", $pyframes_shield
  _pyframes-section user
  show user
end

define _pyframes-describe-attach
  _pyframes-section mappings
  eval "thread apply %d -q -s info proc mappings", $_thread
end

define _pyframes-describe-stop
  _pyframes-describe-start
  _pyframes-section sysroot
  show sysroot
  _pyframes-section addresses
  show print address
  _pyframes-section threads
  thread apply all -ascending -c _pyframes-describe-registers
end

define _pyframes-describe-show
  _pyframes-describe-stop
  _pyframes-section files
  info target
  _pyframes-describe-attach
  _pyframes-section auxv
  eval "thread apply %d -q -s info auxv", $_thread
end

define _pyframes-describe-breakpoints
  _pyframes-section breakpoints
  info breakpoints
end

define _pyframes-describe-displays
  _pyframes-section displays
  info display
end

define _pyframes-describe-selection
  _pyframes-check-processor
  if $pyframes_known_processor
    _pyframes-section selected
    printf "%lx %lx\n", $pc, $sp
    _pyframes-section top
    eval "thread apply %d -q -s printf \"%%lx %%lx\\n\", $pc, $sp", $_thread
  else
    # Only a GPU has this register, and a GPU has no $sp.
    if $_isvoid($errorpc)
    else
      _pyframes-describe-device
    end
  end
end

define _pyframes-describe-device
  _pyframes-section device
  cuda device
  _pyframes-section device-top
  with print address -- with print frame-info location-and-address -- frame apply 1 echo
  _pyframes-section device-frames
  with print address -- with print frame-arguments none -- frame apply all echo
  _pyframes-section device-level
  with print frame-info short-location -- with print frame-arguments none -- frame
end

define _pyframes-describe-levels
  _pyframes-describe-selection
  _pyframes-section levels
  frame apply all -q -s printf "%lx %lx\n", $pc, $sp
end

define _pyframes-describe-expression
  _pyframes-describe-selection
  _pyframes-section expression
  maint show test-settings string-noescape
  _pyframes-section frame
  with print frame-info short-location -- with print frame-arguments none -- frame
end

define _pyframes-describe-addresses
  _pyframes-describe-expression
  _pyframes-section root
  eval "thread apply %d -q -s printf \"%%lx\", $pyframes_root", $_thread
  _pyframes-section whole
  eval "thread apply %d -q -s printf \"%%lx\", $pyframes_whole", $_thread
end

define _pyframes-describe-numbers
  _pyframes-section numbers
  thread apply all -q -s printf "%d %lx\n", $_thread, $sp
end

define _pyframes-describe-signal
  printf "signal %d %d %d %lx\n", $_inferior, $_siginfo.si_signo, $_siginfo.si_code, $_siginfo._sifields._sigfault.si_addr
end

define _pyframes-in-c
  with language c -- $arg0
end

define _pyframes-set-in-c
  with language c -- _pyframes-set $arg0 $arg1
end

# Fortran has no `.` for a member.
define _pyframes-describe-signals
  _pyframes-section signals
  if $_thread
    eval "thread apply %d -s _pyframes-in-c _pyframes-describe-signal", $_thread
    thread apply all -s _pyframes-in-c _pyframes-describe-signal
  end
end

define _pyframes-describe-source
  _pyframes-section source
  info source
end

define _pyframes-describe-place
  _pyframes-section place
  eval "thread apply %d -q -s info line *$pc", $_thread
  eval "thread apply %d -q -s info symbol $pc", $_thread
end

define _pyframes-describe-nothing
end

define _pyframes-describe
  _pyframes-section verb
  echo $arg0
  _pyframes-section argument
  echo $arg2
  _pyframes-section state
  printf "%d %d %d %d %lx %lx %lx %lx %lx %lx\n", $_inferior, $_thread, $_gdb_major, $pyframes_eager, $pyframes_file, $pyframes_overlay, $pyframes_pc, $pyframes_sp, $pyframes_python_pc, $pyframes_serial
  _pyframes-describe-$arg1
  _pyframes-section end
end

define _pyframes-describe-untraced
  with trace-commands off -- _pyframes-describe $arg0 $arg1 $arg2
end

# _pyframes-ask VERB DESCRIPTION ARGUMENT: send a request, and run the script that comes back.
define _pyframes-ask
  # The last reply must not pass for this one, even if the module is not called.
  dump binary value /proc/self/fd/802 0
  _pyframes-set $pyframes_waiting 1
  _pyframes-save-shell-status
  pipe -d || _pyframes-describe-untraced $arg0 $arg1 $arg2 || pyframes-request
  _pyframes-restore-shell-status
  _pyframes-await-reply
end

# A reply sets $pyframes_waiting to 0 or, if it is no answer, to -1.
define _pyframes-await-reply
  _pyframes-set $pyframes_waiting 1
  _pyframes-set $pyframes_has_frame 0
  if $_thread
    _pyframes-safely _pyframes-unwind
    # In non-stop mode, the selected thread may be running.
    if $pyframes_has_frame
    else
      thread apply all -q -s _pyframes-unwind
    end
    if $pyframes_serial
      _pyframes-run-quiet-reply
    else
      source /proc/self/fd/802
    end
  else
    _pyframes-set $pyframes_has_frame 1
  end
  if $pyframes_waiting > 0
    if $pyframes_has_frame
      _pyframes-safely _pyframes-reload
      source /proc/self/fd/802
    else
      dump binary value /proc/self/fd/800 0x2e
    end
  end
end

# As _pyframes-ask, for a request of the user's own.
define _pyframes-ask-aloud
  if $pyframes_on
    _pyframes-ask $arg0 $arg1 $arg2
    if $pyframes_waiting
      echo pyframes: the request failed, so there is no answer. `pyframes dump` works in a shell.\n
    end
  else
    echo Python frames are off in this debugger: restart it, or use `pyframes dump` in a shell.\n
  end
end

# As _pyframes-ask, where an error must not stop the user's command.
define _pyframes-ask-safely
  if $pyframes_on
    if $_thread
      eval "thread apply %d -q -s _pyframes-ask $arg0 $arg1 -", $_thread
    else
      _pyframes-ask $arg0 $arg1 -
    end
  end
end

define _pyframes-save-shell-status
  _pyframes-set $pyframes_exitcode $_shell_exitcode
  _pyframes-set $pyframes_exitsignal $_shell_exitsignal
end

define _pyframes-restore-shell-status
  _pyframes-set $_shell_exitcode $pyframes_exitcode
  _pyframes-set $_shell_exitsignal $pyframes_exitsignal
end

# With PyTorch loaded, listing the files and mappings takes ten times as long as the stop itself. So
# they are left out until the worker's reply says that it needs them.
define _pyframes-build
  _pyframes-set $pyframes_quiet 0
  _pyframes-set $pyframes_fast_stop 0
  if $pyframes_files_known
    _pyframes-ask show stop files-known
  end
  if $pyframes_files_known
  else
    _pyframes-ask show show -
  end
end

# The debugger had read a unit before it was filled: see debugger/symfile/blank_file.h.
define _pyframes-show-if-blank
  if $pyframes_file - 1
  else
    _pyframes-safely _pyframes-build
  end
end

define _pyframes-forget-files
  _pyframes-set $pyframes_files_known 0
  _pyframes-set $pyframes_fast_stop 0
end

define _pyframes-forget-symbols
  _pyframes-set $pyframes_file 0
  _pyframes-set $pyframes_fast_stop 0
end

define _pyframes-before-setting
  if $pyframes_busy
  else
    _pyframes-set $pyframes_fast_stop 0
  end
end

# _pyframes-shown SPLICED MAY_BE_FAST HAS_PYTHON: the last line of a reply that has shown a stop.
define _pyframes-shown
  _pyframes-set $pyframes_spliced $arg0
  _pyframes-set $pyframes_fast_stop $arg1*$_inferior
  _pyframes-set $pyframes_has_python $arg2
  _pyframes-set $pyframes_fresh $_inferior
end

# Show a stop with no description of it: the module reads the threads'
# registers itself. Frame 0 must be selected. Each line here is paid for at every step of an IDE.
define _pyframes-fast-stop
  # This stands as the reply unless the module is called.
  dump binary value /proc/self/fd/802 $pyframes_no_reply
  _pyframes-signal-stop 0x21
end

define _pyframes-signal-stop
  dump binary value /proc/self/fd/800 $arg0
  eval "thread apply %d -q -s _pyframes-call-module", $_thread
  source /proc/self/fd/802
end

# The reply to a fast stop that needed nothing new.
define _pyframes-fast-stop-shown
  if $pyframes_spliced
  else
    _pyframes-shown 1 1 1
  end
end

define _pyframes-fast-stop-failed
  dump binary value /proc/self/fd/800 0
  _pyframes-set $pyframes_fast_stop 0
  _pyframes-stopped-in-full
end

# Put the Python frames of this stop in place, unless they are.
define _pyframes-show
  if $pyframes_heading
    _pyframes-end-heading
  end
  if $pyframes_on
    if $_thread
      if $pyframes_fresh - $_inferior
        _pyframes-hide-and-note
        _pyframes-safely _pyframes-build
        _pyframes-restore-selection
      end
    end
  end
end

# After Ctrl-C in the middle of unwinding, gdb takes the frames that it has cached for the whole stack.
define _pyframes-show-anew
  if $pyframes_spliced
    _pyframes-safely echo
  end
  _pyframes-show
  if $pyframes_captions > 1
    _pyframes-set $pyframes_captions 1
    _pyframes-ask captions nothing short
  end
end

# No hook runs once a stop has been announced, so each that may print an address does this first.
define _pyframes-end-heading
  if $pyframes_heading
    _pyframes-restore-printing
  end
end

# Our own `info line` comes while we wait.
define _pyframes-before-line
  if $pyframes_waiting < 1
    _pyframes-show
    if $pyframes_spliced + $pyframes_control
      _pyframes-before-break
      _pyframes-wake-control
      _pyframes-typed line
    end
  end
end

# The worker defines the command if it has taken a `watch` over.
define _pyframes-end-watch
  if $pyframes_watching
    _pyframes-set $pyframes_watching 0
    _pyframes-after-watch
  end
  _pyframes-show-again
end

# MI's stack commands run no hook, so there the frames are built at each stop.
define _pyframes-show-if-eager
  if $pyframes_eager
    _pyframes-show
  end
end

# After a command that took the frames away and did not run the target, such as `watch`.
define _pyframes-show-again
  if $pyframes_busy
  else
    if $pyframes_python_pc + $pyframes_eager + $pyframes_parked
      _pyframes-show
    end
  end
end

# A pointer to an object gets its caption. A program may load Python soon after its start.
define _pyframes-show-values
  if $pyframes_has_python + $pyframes_claims + $pyframes_eager
    _pyframes-show
  end
  if $pyframes_captions * (2 - $pyframes_captions) * $pyframes_spliced
    _pyframes-set $pyframes_captions 2
    _pyframes-ask captions nothing whole
  end
end

define _pyframes-name-threads
  _pyframes-show-values
  if $pyframes_spliced * $pyframes_on
    _pyframes-ask names numbers -
  end
end

# The user may have written to an object, so the stop must be read again.
define _pyframes-note-change
  if $pyframes_spliced
    _pyframes-set $pyframes_fresh 0
  end
end

# The worker's reply may define this anew.
define _pyframes-after-display
end

# In a Python frame, the worker evaluates the command's expression: see debugger/expressions/expressions.h.
# With the argument 1, a command whose text is not found is refused. Our own `printf` comes while we wait.
define _pyframes-route
  if $pyframes_spliced * (1 - $pyframes_waiting) > $pyframes_busy
    _pyframes-check-processor
    if $pyframes_known_processor
      if ($pc >= 0x7ff0000000000000) + $pyframes_parked
        _pyframes-send-command $pc
        if $pyframes_refused * $arg0
          _pyframes-set $pyframes_refused py_print_why_0
        end
      end
    end
  end
end

# Take the Python frames away. One that is selected gives way to the real frame that runs it, and
# is selected again by the next _pyframes-show, unless the selection or the target has moved.
define _pyframes-hide
  if $pyframes_spliced
    _pyframes-hide-and-note
    _pyframes-restore-selection
  else
    if $pyframes_heading
      _pyframes-end-heading
    end
    if $pyframes_fresh
      _pyframes-set $pyframes_fresh 0
    end
  end
end

# As _pyframes-hide, but frame 0 stays selected until _pyframes-restore-selection.
define _pyframes-hide-and-note
  if $pyframes_spliced
    _pyframes-end-heading
    _pyframes-set $pyframes_fresh 0
    _pyframes-stop-trusting
    _pyframes-set $pyframes_python_pc 0
    _pyframes-note-selection
    if $pyframes_python_pc
      _pyframes-ask-safely host nothing
    end
    _pyframes-set $pyframes_spliced 0
    dump binary value /proc/self/fd/800 0
    # The module must see that before a request takes its place.
    _pyframes-safely _pyframes-call-module
  else
    _pyframes-hide
    _pyframes-note-selection
  end
end

# The debugger restores a selection by its level and its id, and may abort if it finds neither. So
# the stack changes only while frame 0 is selected. This notes the selected frame by its pc, its sp,
# and the number of frames further out that it is inlined into. A Python frame is noted in
# $pyframes_python_pc, with the nearest real frame in its place.
define _pyframes-note-selection
  _pyframes-set $pyframes_has_frame 0
  _pyframes-set $pyframes_sp 0
  if $_thread
    _pyframes-check-processor
    if $pyframes_known_processor
      _pyframes-safely _pyframes-reread-registers
    end
  end
  if $pyframes_has_frame
    if $pyframes_python_pc
      if $pc - $pyframes_host_pc
        _pyframes-set $pyframes_python_pc 0
      end
      if $sp - $pyframes_host_sp
        _pyframes-set $pyframes_python_pc 0
      end
    end
    if $pc >= 0x7ff0000000000000
      _pyframes-set $pyframes_python_pc $pc
      _pyframes-leave-python-frame
    end
    _pyframes-set $pyframes_pc $pc
    _pyframes-set $pyframes_sp $sp
    _pyframes-leave-noted-frame
    _pyframes-set $pyframes_inlined $pyframes_climbed
    down-silently 0x7fffffff
  end
end

# Go up until pc or sp is not the noted one, and count the frames between in $pyframes_climbed.
# With a count, `up` stays at the outermost frame without an error; the count then reaches 0x40.
define _pyframes-leave-noted-frame
  _pyframes-set $pyframes_climbed 0
  while $pyframes_climbed < 0x40
    up-silently 1
    if $sp - $pyframes_sp
      loop_break
    end
    if $pc - $pyframes_pc
      loop_break
    end
    _pyframes-set $pyframes_climbed $pyframes_climbed+1
  end
end

# Select the noted frame or, if it is gone, the first that is not further in. A pc of 0 stands for frame 0.
define _pyframes-restore-selection
  if $pyframes_sp
    down-silently 0x7fffffff
    if $pyframes_pc
      _pyframes-select-noted-frame
    end
  end
end

define _pyframes-select-noted-frame
  _pyframes-find-noted-frame
  if $pyframes_climbed < 0x40
    _pyframes-leave-noted-frame
    if $pyframes_climbed < 0x40
      if $pyframes_inlined < $pyframes_climbed
        _pyframes-set $pyframes_climbed $pyframes_inlined
      end
      down-silently $pyframes_climbed+1
    end
  else
    down-silently 0x7fffffff
    up-silently $pyframes_nearest
  end
  if $pyframes_python_pc
    _pyframes-set $pyframes_host_pc $pc
    _pyframes-set $pyframes_host_sp $sp
  end
  _pyframes-follow-selection
end

# This leaves 0x40 in $pyframes_climbed if it reaches the outermost frame, and the level of the
# nearest in $pyframes_nearest.
define _pyframes-find-noted-frame
  _pyframes-set $pyframes_climbed 0
  _pyframes-set $pyframes_index 0
  _pyframes-set $pyframes_nearest 0
  while $pyframes_climbed < 0x40
    if $sp - $pyframes_sp
      if $sp < $pyframes_sp
        _pyframes-set $pyframes_nearest $pyframes_index+1
      end
    else
      if $pc - $pyframes_pc
      else
        loop_break
      end
    end
    _pyframes-set $pyframes_last_pc $pc
    _pyframes-set $pyframes_last_sp $sp
    up-silently 1
    _pyframes-set $pyframes_index $pyframes_index+1
    _pyframes-set $pyframes_climbed $pyframes_climbed+1
    if $sp - $pyframes_last_sp
      _pyframes-set $pyframes_climbed 0
    end
    if $pc - $pyframes_last_pc
      _pyframes-set $pyframes_climbed 0
    end
  end
end

# No process has memory at a Python frame's pc. The TUI's assembly window crashes on that, and
# `info frame` fails. So for those the debugger reads code from its files, where ours has some.
define _pyframes-follow-selection
  _pyframes-stop-trusting
  if $pyframes_spliced > $pyframes_eager
    _pyframes-check-processor
    if $pyframes_known_processor
      if $pc >= 0x7ff0000000000000
        _pyframes-trust-files
      end
    end
  end
end

define _pyframes-before-info-frame
  _pyframes-show
  if $pyframes_spliced
    _pyframes-trust-files
  end
end

define _pyframes-trust-files
  if $_gdb_setting($pyframes_trust_setting)
  else
    set trust-readonly-sections on
    _pyframes-set $pyframes_trusting 1
  end
end

define _pyframes-stop-trusting
  if $pyframes_trusting > $pyframes_overlay_trusts
    _pyframes-set $pyframes_trusting 0
    set trust-readonly-sections off
  end
end

define _pyframes-trust-for-overlay
  _pyframes-set $pyframes_overlay_trusts 1
  _pyframes-trust-files
end

define _pyframes-forget-overlay
  _pyframes-set $pyframes_overlay 0
  _pyframes-set $pyframes_overlay_trusts 0
  _pyframes-stop-trusting
end

# The module may have mended the pc: see unwind_rules_mend_return().
define _pyframes-reread-registers
  _pyframes-drop-registers
  _pyframes-unwind
end

define _pyframes-drop-registers
  if $_gdb_major < 0xb
    # By `eval`, as newer debuggers warn when they so much as read the name.
    eval "flushregs"
  else
    maint flush register-cache
  end
end

define _pyframes-leave-python-frame
  while $pc >= 0x7ff0000000000000
    down-silently
  end
end

# _pyframes-before-resuming OCCASION. A Python step has done all this before it runs its command.
define _pyframes-before-resuming
  if $pyframes_quiet
  else
    if $pyframes_command
      _pyframes-set $pyframes_command 0
    else
      _pyframes-prepare-to-resume
      if $pyframes_control
        _pyframes-set $pyframes_refused_step 0
        _pyframes-control-resume $arg0
        if $pyframes_refused_step
          _pyframes-show-again
          $arg0-in-Python
        end
      else
        _pyframes-hide
      end
    end
  end
end

# The debugger searches all our symbols at each line of a script, so a long run must not keep them.
define _pyframes-unload-if-many
  if $pyframes_many_symbols
    _pyframes-set $pyframes_many_symbols 0
    _pyframes-ask-safely unload displays
  end
end

define _pyframes-before-until
  _pyframes-before-break
  if $pyframes_parked
    _pyframes-set $pyframes_selected $pc
  else
    _pyframes-set $pyframes_refused 0
    _pyframes-ask-safely until place
    if $pyframes_refused
      $arg0-without-lines
    end
  end
  _pyframes-before-resuming $arg0
end

# What MI's -exec-continue becomes: see jit-reader/mi_input.h. Its argument says to resume all.
define _pyframes-continue
  if $_gdb_setting($pyframes_async_setting)
    if $_gdb_setting($pyframes_non_stop_setting) * $arg0
      continue -a &
    else
      continue &
    end
  else
    continue
  end
end

define _pyframes-prepare-to-resume
  _pyframes-set $pyframes_serial 0
  _pyframes-set $pyframes_busy 0
  # An IDE sets breakpoints without a hook.
  if $pyframes_eager > $_isvoid($bpnum)
    if $bpnum - $pyframes_last_bpnum
      _pyframes-set $pyframes_last_bpnum $bpnum
      _pyframes-set $pyframes_new_breakpoints 1
    end
  end
  if $pyframes_new_breakpoints
    _pyframes-hide
    _pyframes-set $pyframes_new_breakpoints 0
    _pyframes-set $pyframes_busy 1
    _pyframes-ask-safely breakpoints breakpoints
    _pyframes-set $pyframes_busy 0
  end
end

define _pyframes-note-breakpoint
  if $pyframes_busy
  else
    _pyframes-set $pyframes_quiet 0
    _pyframes-set $pyframes_new_breakpoints 1
    if $pyframes_control
      _pyframes-control break
    end
  end
end

define _pyframes-wake-control
  if $_isvoid($pyframes_box)
    _pyframes-source control
  end
end

# _pyframes-send-command PC. The module finds the command that is running: see jit-reader/typed_command.h.
define _pyframes-send-command
  dump binary value /proc/self/fd/801 $arg0
  dump binary value /proc/self/fd/802 0
  dump binary value /proc/self/fd/800 0x2a
  _pyframes-set $pyframes_refused 0
  _pyframes-set $pyframes_serial 0
  _pyframes-await-reply
end

define _pyframes-before-break
  if $pyframes_on > $pyframes_busy
    _pyframes-end-heading
    _pyframes-send-command 0
  end
end

# A new file makes the debugger select frame 0, which `thread apply` undoes.
define _pyframes-add-symbols
  if $_thread
    eval "thread apply %d -q add-symbol-file -readnow $arg0", $_thread
  else
    add-symbol-file -readnow $arg0
  end
end

define _pyframes-add-blanks
  eval "thread apply %d -q add-symbol-file $arg0", $_thread
end

# _pyframes-read-blanks MARK. Without $pyframes_file, the user may have unloaded them.
define _pyframes-read-blanks
  _pyframes-set $pyframes_filled 0
  if $pyframes_file
    _pyframes-set $pyframes_filled $arg0
  end
end

# A Python frame and its lines have no code, so the process would die there.
define _pyframes-before-jump
  _pyframes-set $pyframes_refused 0
  _pyframes-before-break
  if $pyframes_on * $_thread
    _pyframes-ask jump source -
  end
  _pyframes-refuse-in-python jump
  _pyframes-before-resuming resume
end

define _pyframes-refuse-in-python
  if $pyframes_spliced
    _pyframes-check-processor
    if $pyframes_known_processor
      _pyframes-set $pyframes_refused $pyframes_refused+($pc>=0x7ff0000000000000)
    end
  end
  if $pyframes_refused + $pyframes_parked
    echo pyframes: `$arg0` works in native code only; in Python code it would crash the program.\n
    # A hook can stop its command only by failing.
    $arg0-in-Python
  end
end

define _pyframes-before-condition
  if $pyframes_control
    _pyframes-before-break
  end
end

# Our own breakpoints are not for the user's lists. They are set again when the target is resumed.
define _pyframes-tidy
  _pyframes-end-heading
  if $pyframes_control > $pyframes_busy
    _pyframes-control tidy
  end
end

define _pyframes-leave
  if $pyframes_control
    _pyframes-hide
    _pyframes-control leave
  end
end

define _pyframes-before-new-target
  _pyframes-leave
  _pyframes-forget-target
end

define _pyframes-forget-target
  _pyframes-set $pyframes_quiet 0
  _pyframes-set $pyframes_claims 4
  _pyframes-forget-files
  _pyframes-hide
  _pyframes-set $pyframes_python_pc 0
  _pyframes-forget-symbols
  if $pyframes_overlay
    _pyframes-forget-overlay
    remove-symbol-file /proc/self/fd/804
  end
end

define _pyframes-before-running
  _pyframes-forget-target
  if $pyframes_eager
    _pyframes-set $pyframes_new_breakpoints 1
  end
  _pyframes-prepare-to-resume
  if $pyframes_control
    _pyframes-control run
  end
end

# An internal breakpoint's commands may be due. gdb 10 does not run them after an -ex, and no gdb does inside a
# user's command; but every one does after each line of a file.
define _pyframes-after-running
  if $pyframes_control > $pyframes_eager
    _pyframes-source py-help
  end
end

define _pyframes-after-new-target
  _pyframes-claim-commands
  _pyframes-show-if-eager
end

define _pyframes-stopped
  if $pyframes_control
    # A call that we make for the monitor ends with a stop too.
    if $pyframes_busy
    else
      _pyframes-control-stopped
    end
  else
    _pyframes-if-fast _pyframes-fast-stop _pyframes-stopped-in-full
  end
end

# _pyframes-if-fast COMMAND OTHERWISE: the first if this may be a fast stop.
define _pyframes-if-fast
  if $pyframes_fast_stop - $_inferior
    $arg1
  else
    # Any of these is work that a fast stop does not do.
    if $pyframes_claims + $pyframes_attaching + $pyframes_trusting + $pyframes_python_pc
      $arg1
    else
      $arg0
    end
  end
end

# CPython's commands come with its library, soon after a start. To claim ours at each of a thousand
# stops would slow them all.
define _pyframes-stopped-in-full
  # Frames that are still in place were not taken away for a call such as `print f()`. After one, the
  # debugger selects the same frame again, and must find it.
  _pyframes-set $pyframes_was_spliced $pyframes_spliced
  _pyframes-hide
  _pyframes-set $pyframes_python_pc 0
  _pyframes-claim-once-more
  if $pyframes_eager + $pyframes_displays + $pyframes_was_spliced
    _pyframes-show
  end
  if $pyframes_attaching
    _pyframes-set $pyframes_attaching 0
    _pyframes-ask-safely attach attach
  end
  if $pyframes_claims + $pyframes_eager + $pyframes_displays + $pyframes_new_breakpoints + $pyframes_was_spliced + $pyframes_control
  else
    _pyframes-set $pyframes_quiet 1
  end
end

define _pyframes-claim-once-more
  if $pyframes_claims
    _pyframes-set $pyframes_claims $pyframes_claims-1
    _pyframes-claim-commands
  end
end

# A debugger holds one JIT reader, so ours makes way for the user's.
define _pyframes-before-reader-load
  if $pyframes_loaded
    jit-reader-unload
  end
end

define _pyframes-before-reader-unload
  if $pyframes_loaded
    _pyframes-before-new-target
    _pyframes-set $pyframes_loaded 0
    _pyframes-set $pyframes_on 0
  end
end

document pyframes
Python and Numba frames in the debugger's own stack.
They appear in backtrace, frame, up, down, list, info args, info locals and print.
See also py-bt, py-bt-full, py-up, py-down, py-list, py-locals and py-print;
and, to stop at Python lines, break, py-break, py-next, py-step, py-finish, py-catch and py-condition.
end

document pyframes view
Choose the frames that the stack has.
Usage: pyframes view [full|brief|off]
full   every native frame, and the Python frames (the default)
brief  without the interpreter's and the Numba dispatcher's plumbing
off    without Python frames
end

document pyframes status
Say what pyframes found in the target, and what it did not.
end

document pyframes threads
List the threads with their names in `threading`, the GIL, and their Python lines.
end

document pyframes tasks
List asyncio's tasks and the suspended greenlets, with their stacks and what they wait for.
end

document pyframes why
Say what the target's fault was, or what its threads are waiting for.
end

document pyframes set
Choose how Python breakpoints and steps work.
Usage: pyframes set monitor|just-my-code on|off
monitor       Use sys.monitoring, from Python 3.12. That runs code of ours in the target. It
              needs no debug registers, and works without a GIL and under the JIT.
just-my-code  Steps and py-catch pass through the standard library. On by default.
end

document py-break
Set a breakpoint on a Python function or line.
Usage: py-break FUNCTION|FILE:LINE [if CONDITION]
FUNCTION is the end of a name such as package.module.Class.method.
A CONDITION is such as: self.step % 100 == 0 and len(batch) < size or loss is None
end

document py-catch
Stop where an exception is raised, or on one that nothing handles.
Usage: py-catch [CLASS|uncaught]
Subclasses count. With `uncaught`, the stack has the frames of the exception's traceback.
end

document py-next
Run to the next Python line of this frame, or of one that called it.
Usage: py-next [COUNT]
end

document py-step
Run to the next Python line of this thread, or into your own native code.
Usage: py-step [COUNT]
end

document py-finish
Run until the selected frame returns to your code, and show the value.
end

document py-condition
Make a breakpoint of any kind stop only under a Python function.
Usage: py-condition NUMBER [FUNCTION]
Without FUNCTION, it stops anywhere again.
end

# A variable that has never been set is looked for among all the target's symbols, at each use.
with language c -- set var $pyframes_quiet = $pyframes_fresh = $pyframes_spliced = 0
with language c -- set var $pyframes_eager = $pyframes_displays = $pyframes_file = $pyframes_files_known = 0
with language c -- set var $pyframes_fast_stop = $pyframes_overlay = $pyframes_attaching = $pyframes_new_breakpoints = 0
with language c -- set var $pyframes_control = $pyframes_busy = $pyframes_serial = $pyframes_command = 0
with language c -- set var $pyframes_parked = $pyframes_last_bpnum = $pyframes_pc = $pyframes_sp = 0
with language c -- set var $pyframes_python_pc = $pyframes_trusting = $pyframes_overlay_trusts = 0
with language c -- set var $pyframes_many_symbols = $pyframes_heading = $pyframes_captions = $pyframes_watching = 0
_pyframes-set $pyframes_has_python 1
_pyframes-set $pyframes_claims 4
if $_isvoid($pyframes_shield)
  _pyframes-set $pyframes_shield 0
end
# A command must not be replaced while it runs.
if $pyframes_in_py
else
  _pyframes-claim-commands
end
if $pyframes_on
  _pyframes-ask start start -
end
_pyframes-show-if-eager
