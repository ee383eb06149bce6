import numpy as np
from numba import njit


@njit
def smear(a: np.ndarray) -> None:
    for i in range(a.size + 1):
        a[i] = 0


def work() -> None:
    smear(np.ones(4000))


work()
