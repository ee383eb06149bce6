# Help is lost with a command that is replaced, so this is read when help is asked for.
document py-bt
Print the Python, Cython and Numba frames, from the selected frame outwards.
In device focus, print the kernel's frames and then those of the thread that launched it.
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
Print the variables of the selected Python frame, and of its callers in the same eval loop.
end

document py-list
List the source of the selected Python frame.
Usage: py-list [START[, END]]
end

document py-print
Print a Python object.
Usage: py-print EXPRESSION
It is evaluated as Python in the nearest Python frame, and may start with an address.
Anything else is evaluated as C, and must give an object's address.
end
