"""What scripts/demo crashes: Numba code that stores far out of bounds."""

import numpy as np
from numba import njit


@njit
def scatter(grid: np.ndarray, cells: np.ndarray, amount: float) -> None:
    for cell in cells:
        grid[cell] += amount


class Simulation:
    def __init__(self) -> None:
        self.grid = np.zeros(8)

    def step(self, rate: float) -> None:
        cells = np.array([0, 1, 1 << 44])
        scatter(self.grid, cells, rate)


Simulation().step(0.1)
