"""Runs jump_to_line.py in an interpreter of its own. For Python 3.13."""

import os

import _interpreters

source = f"import runpy; runpy.run_path({os.path.dirname(__file__) + '/jump_to_line.py'!r})"
interpreter = _interpreters.create()
_interpreters.exec(interpreter, source)
_interpreters.destroy(interpreter)
