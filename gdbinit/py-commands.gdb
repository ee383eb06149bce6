# The commands that CPython's own gdb extension has. It replaces them without a word when it is
# loaded, so this file is sourced again after each such chance. Inside `if`, `define` does not ask
# before it replaces a command.
if 1
  define py-bt
    pyframes-py bt selection -
  end
  define py-bt-full
    pyframes-py bt-full levels -
  end
  define py-up
    pyframes-py up levels -
  end
  define py-down
    pyframes-py down levels -
  end
  define py-locals
    pyframes-py locals selection -
  end
  define py-list
    if $argc > 1
      pyframes-py list selection $arg0,$arg1
    else
      if $argc
        pyframes-py list selection $arg0
      else
        pyframes-py list selection -
      end
    end
  end
  define py-print
    if $argc
      pyframes-py print selection $arg0
    else
      echo Usage: py-print NAME\n
    end
  end
end
