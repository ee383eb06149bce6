# The commands that CPython's own gdb extension has. It replaces them without a word when it is
# loaded, so this file is sourced again after each such chance. Inside `if`, `define` does not ask
# before it replaces a command.
if 1
  define py-bt
    pyframes-query py-bt selection -
  end
  define py-bt-full
    pyframes-query py-bt-full levels -
  end
  define py-up
    pyframes-query py-up levels -
  end
  define py-down
    pyframes-query py-down levels -
  end
  define py-locals
    pyframes-query py-locals selection -
  end
  define py-list
    if $argc > 1
      pyframes-query py-list selection $arg0,$arg1
    else
      if $argc
        pyframes-query py-list selection $arg0
      else
        pyframes-query py-list selection -
      end
    end
  end
  define py-print
    if $argc
      pyframes-query py-print selection $arg0
    else
      echo Usage: py-print NAME\n
    end
  end
end

document py-bt
Print the Python and Numba frames, from the selected frame outwards.
end

document py-bt-full
Print the Python frames with their numbers and variables.
end

document py-up
Select and print the Python frame that called this one.
end

document py-down
Select and print the Python frame that this one called.
end

document py-locals
Print the variables of the selected Python frame.
end

document py-list
List the source of the selected Python frame.
Usage: py-list [START[, END]]
end

document py-print
Print a local, global or built-in variable of the selected Python frame.
Usage: py-print NAME
end
