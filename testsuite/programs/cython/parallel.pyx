from cython.parallel import prange

def scatter(long address):
    cdef int i
    for i in prange(1, nogil=True, num_threads=1):
        (<int *> address)[i] = 1  # frame: scatter
