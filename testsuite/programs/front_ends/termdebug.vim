" Drive Termdebug as a user would, and write each place that it marks to the file `stops`.
packadd termdebug
let g:termdebug_config = {'command': split($DEBUGGER)}
let s:stops = []

function s:Marked()
  for buffer in sign_getplaced('', {'group': 'TermDebug'})
    for sign in filter(buffer.signs, 'v:val.name == "debugPC"')
      return fnamemodify(bufname(buffer.bufnr), ':t') .. ':' .. sign.lnum
    endfor
  endfor
  return ''
endfunction

function s:Do(command)
  let before = s:Marked()
  execute a:command
  for _ in range(20 * $TIME_LIMIT)
    sleep 50m
    if index(['', before], s:Marked()) < 0
      break
    endif
  endfor
  call add(s:stops, s:Marked())
endfunction

function s:Session(timer)
  execute 'edit' $PROGRAM
  execute 'TermdebugCommand' $PYTHON $PROGRAM $ARGUMENT
  " Termdebug misses a stop whose record comes in two reads, as gdb's may on a busy machine.
  call ch_setoptions(job_getchannel(term_getjob(bufnr('gdb communication'))), {'out_mode': 'nl'})
  Source
  execute 'edit +' .. $LINE $PROGRAM
  Break
  for command in ['Run', 'Over', 'Over', 'Over', 'Step', 'Finish']
    call s:Do(command)
  endfor
  " The test ends Vim as soon as the file is there.
  call writefile(s:stops, 'part')
  call rename('part', 'stops')
  qall!
endfunction

call timer_start(0, function('s:Session'))
