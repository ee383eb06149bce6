"""Python -> autograd's C++ engine -> Python, with PyTorch's large libraries mapped. Needs torch."""

import time

import torch


class Stall(torch.autograd.Function):
    @staticmethod
    def forward(context: object, x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @staticmethod
    def backward(context: object, gradient: torch.Tensor) -> None:
        print("ready", flush=True)
        time.sleep(3600)


Stall.apply(torch.ones(3, requires_grad=True)).sum().backward()
