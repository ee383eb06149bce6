"""numba_features.py NAME: crash inside one of Numba's ways to compile a function."""

import ctypes
import gc
import sys

import numba
import numpy as np
from numba import float64, int64, njit, objmode, prange
from numba.experimental import jitclass

WILD = 1 << 44
TABLE = np.arange(8.0)


def cached():
    fill(np.zeros(4), 0 if sys.argv[2] == "warm" else WILD)


@njit(cache=True)  # defines: fill
def fill(a, i):
    a[i] = 1.0


def closure():
    def make(offset):
        @njit  # defines: closure.<locals>.make.<locals>.shifted
        def shifted(a):
            a[offset] = 1.0

        return shifted

    make(0)(TABLE)
    make(WILD)(TABLE)


def cfunc():
    @numba.cfunc("int32(int32)")  # defines: cfunc.<locals>.callback
    def callback(i):
        return TABLE[i * WILD]

    ctypes.CDLL(sys.argv[2]).call_back(callback.ctypes, 1)


def vectorize():
    @numba.vectorize([float64(int64)])  # defines: vectorize.<locals>.lookup
    def lookup(i):
        return TABLE[i]

    lookup(np.array([0, WILD]))


def guvectorize():
    @numba.guvectorize([(int64[:], float64[:])], "(n)->(n)")  # defines: guvectorize.<locals>.spread
    def spread(indices, out):
        out[indices[0]] = 1.0

    spread(np.array([WILD, 0]))


@jitclass([("cells", float64[:])])
class Grid:
    def __init__(self):
        self.cells = np.zeros(4)

    def poke(self, i):  # defines: Grid.poke
        self.cells[i] = 1.0


def method():
    Grid().poke(WILD)


def in_python(n):
    return ctypes.CDLL(None).strlen(ctypes.c_void_p(n))


@njit  # defines: leaves
def leaves(n):
    with objmode(result="int64"):
        result = in_python(n)
    return result


def object_mode():
    leaves(8)


def callback():
    function = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(in_python)

    @njit  # defines: callback.<locals>.calls
    def calls(n):
        return function(n) + 1

    calls(8)


@njit(parallel=True)  # defines: bump
def bump(a):
    for k in prange(a.size):
        # Only a worker faults, and the launcher has nothing to do but wait for it.
        a[k + (WILD if numba.get_thread_id() else 0)] += 1.0
        while not numba.get_thread_id() and a[k] < 1e9:
            a[k] += 1.0


def parallel():
    bump(np.zeros(64))


def after_freeing():
    """The engine that llvmlite is given here owns its code, and frees it."""
    from llvm_jit import compile_module

    engine, address = compile_module()
    engine.close()
    gc.collect()
    if sys.argv[2] == "call":
        ctypes.CFUNCTYPE(None, ctypes.c_long)(address)(8)
    fill(np.zeros(4), WILD)


globals()[sys.argv[1]]()
