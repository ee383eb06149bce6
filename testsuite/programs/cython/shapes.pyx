"""Each kind of function that Cython makes. They all lead to a call of `then`."""

include "shapes_included.pxi"

ctypedef fused number:
    int
    double

def first(then):
    then()  # frame: first

def second(then):
    then()  # frame: second

# The counter in its C name is the length of its first word, so the name looks like a method's.
def load_data(then):
    then()  # frame: load_data

cdef object in_c(then):
    return then() is None  # frame: in_c

def calls_c(then):
    if then is not None:
        for _ in range(2):
            in_c(  # frame: calls_c
                then,
            )

cpdef object both(then):
    return then() is None  # frame: both

def recurses(then, depth=2):
    if depth:
        return recurses(then, depth - 1) is None  # frame: recurses
    then()  # frame: recurses

cpdef object recurses_in_c(then, int depth=2):
    if depth:
        return recurses_in_c(then, depth - 1) is None  # frame: recurses_in_c
    then()  # frame: recurses_in_c

cdef object fused_in_c(then, number value):
    return then() is None  # frame: fused_in_c

def fused_def(then, number value):
    fused_in_c(then, value)  # frame: fused_def

cpdef object fused_both(then, number value):
    return then() is None  # frame: fused_both

def outer(then):
    def inner():
        function = lambda: then() is None  # frame: outer.inner.lambda
        function()  # frame: outer.inner
    inner()  # frame: outer

def produces(then):
    yield then()  # frame: produces

async def awaits(then):
    then()  # frame: awaits

cdef class Box:
    cdef object then

    def __cinit__(self, then, now=False):
        self.then = then
        if now:
            then()  # frame: Box.__cinit__

    cdef object in_c(self):
        return self.then() is None  # frame: Box.in_c

    def method(self):
        self.in_c()  # frame: Box.method

    @property
    def size(self):
        return self.then() is None  # frame: Box.size.__get__

    def __getitem__(self, index):
        return self.then() is None  # frame: Box.__getitem__

    def __iter__(self):
        yield self.then()  # frame: Box.__iter__

class plain:
    def go(self, then):
        then()  # frame: plain.go

import builtins
builtins.while_importing()  # frame: <module>
