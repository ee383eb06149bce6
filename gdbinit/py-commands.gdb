# The commands that CPython's own gdb extension has. It replaces them without a word when it is
# loaded, so they are defined again after each such chance. That is no `source`, which in hook-stop
# would run a breakpoint's commands too early. Inside a command, `define` does not ask before it replaces one.
define _pyframes-claim-commands
  define py-bt
    _pyframes-py bt selection -
  end
  define py-bt-full
    _pyframes-py bt-full levels -
  end
  define py-up
    _pyframes-py up levels -
  end
  define py-down
    _pyframes-py down levels -
  end
  define py-locals
    _pyframes-py locals selection -
  end
  define py-list
    if $argc > 1
      _pyframes-py list selection $arg0,$arg1
    else
      if $argc
        _pyframes-py list selection $arg0
      else
        _pyframes-py list selection -
      end
    end
  end
  define py-print
    if $argc
      # The words are joined in a setting that does nothing, and that keeps any text as it is.
      maint set test-settings string-noescape $arg0
      _pyframes-set $pyframes_index 1
      while $pyframes_index < $argc
        set var $pyframes_text = $_gdb_maint_setting_str($pyframes_text_setting)
        eval "maint set test-settings string-noescape %s $arg%d", $pyframes_text, $pyframes_index
        _pyframes-set $pyframes_index $pyframes_index+1
      end
      _pyframes-py print expression -
    else
      echo Usage: py-print EXPRESSION\n
    end
  end
end
_pyframes-claim-commands
