scale = 10

cdef long square(long n) noexcept:
    cdef long product = n * n  # stop: square
    return product  # stop: squared

def total(values, double start):
    cdef long size = len(values)  # stop: size
    names = []  # stop: names
    for value in values:  # stop: loop
        if value > 1:  # stop: if
            names.append(str(square(value)))  # stop: append
    return size, start, names  # stop: return
