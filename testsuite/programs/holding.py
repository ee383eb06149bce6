"""Wait in a frame named holder, having printed what each of its variables should read as."""

import json
import os
import sys


def hold(cases):
    """`cases` has pairs of an object and its text. Python 2.7+."""
    names = ["v%d" % n for n in range(len(cases))]
    source = "def holder(values, wait):\n    %s, = values\n    wait()\n" % ", ".join(names)
    made = {}
    eval(compile(source, "<values>", "exec"), made)
    text = json.dumps(dict(zip(names, [case[1] for case in cases]))) + "\n"
    values = iter([case[0] for case in cases])
    made["holder"](values, lambda: (sys.stdout.write(text), sys.stdout.flush(), os.read(0, 1)))
