"""Calls getloadavg() for ever, from one line, with changing numbers. Needs torch."""

import os

import torch


def step(count: int, loss: float) -> None:
    os.getloadavg()


def train() -> None:
    count, loss = 0, float(torch.ones(1))
    while True:
        count, loss = count + 1, loss * 0.999
        step(count, loss)


train()
