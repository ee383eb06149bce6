"""A training loop to step through. Needs torch."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
while True:
    loss = model(torch.ones(4, 8)).sum()  # stop
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
