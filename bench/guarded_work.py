"""guarded_work.py NAME: one of the programs that are timed under the guard."""

import sys


def stencil() -> float:
    import numpy as np
    from numba import njit

    @njit
    def relax(grid: "np.ndarray", rounds: int) -> float:
        for _ in range(rounds):
            new = grid.copy()
            for y in range(1, grid.shape[0] - 1):
                for x in range(1, grid.shape[1] - 1):
                    around = grid[y - 1, x] + grid[y + 1, x] + grid[y, x - 1] + grid[y, x + 1]
                    new[y, x] = around / 4
            grid = 0.9 * new + 0.1 * grid
        return float(grid.sum())

    return float(relax(np.arange(200.0 * 200).reshape(200, 200) % 7, 20_000))


def arrays() -> float:
    import numpy as np

    position, speed = np.ones(3), np.zeros(3)
    for _ in range(200_000):
        speed = speed - 0.001 * position / np.sqrt((position**2).sum())
        position = position + 0.001 * speed
    return float(position[0])


def compiling() -> float:
    import numpy as np
    from numba import njit

    def spread(values: "np.ndarray") -> float:
        return float(np.sort(values)[1:].std() + np.cumsum(values).max())

    return sum(float(njit(spread)(np.arange(9, dtype=kind))) for kind in ("f8", "i4"))


def python() -> float:
    counts: dict[str, list[tuple[int, float]]] = {}
    for n in range(2_000_000):
        entries = counts.setdefault(f"key{n * n % 5003}", [])
        entries.append((n, n / 3))
        if len(entries) > 20:
            entries[:] = sorted(entries, reverse=True)[:5]
    return sum(map(len, counts.values()))


def training() -> float:
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    layers = torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)
    model = torch.nn.Sequential(*layers)
    optimiser = torch.optim.Adam(model.parameters())
    for _ in range(1500):
        batch = torch.randn(64, 256)
        loss = torch.nn.functional.cross_entropy(model(batch), batch[:, :10].argmax(1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return float(loss.detach())


print(f"result {globals()[sys.argv[1]]():.3f}")
