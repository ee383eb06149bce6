# >>> pyframes >>>
pipe echo | test -r /old/pyframes
if $_shell_exitcode
else
with language c -- set var $pyframes_folder = "/old"
source /old/pyframes
end
# <<< pyframes <<<
