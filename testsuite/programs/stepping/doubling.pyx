def double(long value):
    cdef object result = str(value) * 2  # stop: double
    return result
