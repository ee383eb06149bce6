# >>> pyframes >>>
if $_gdb_major
pipe echo | test -r /old/pyframes
if $_shell_exitcode
else
with language c -- set var $pyframes_folder = "/old"
source /old/pyframes
end
else
echo pyframes: not loaded: it needs gdb 10 or later, or a cuda-gdb based on that.\n
end
# <<< pyframes <<<
