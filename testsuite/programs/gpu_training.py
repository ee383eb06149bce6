"""For a real GPU: a healthy training loop. It prints its loss after the given number of epochs."""

import sys

import torch

torch.manual_seed(1)
data = torch.utils.data.TensorDataset(torch.randn(4096, 256), torch.randn(4096, 1))
loader = torch.utils.data.DataLoader(data, 256, num_workers=2, pin_memory=True)
layers = torch.nn.Linear(256, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 1)
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for epoch in range(int(sys.argv[1])):
    for inputs, wanted in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs.cuda()), wanted.cuda())
        loss.backward()  # learns
        optimizer.step()
    if not epoch:
        print(flush=True)
print(loss.item(), flush=True)
