"""A model that stays in a C++ kernel of Inductor's, which a call of `mm` follows."""

import os

os.environ.update(
    TORCHINDUCTOR_CACHE_DIR=os.path.abspath("inductor"),
    TORCHINDUCTOR_COMPILE_THREADS="1",
    OMP_NUM_THREADS="1",
)
import torch
import torch._inductor.config

# Finding the processor's vector instructions takes longer than all the rest.
torch._inductor.config.cpp.vec_isa_ok = False
torch._inductor.config.cpp_cache_precompile_headers = False


@torch.compile(dynamic=True)
def forward(rows, weights):
    scores = (rows - rows.T).abs().sum(1, keepdim=True)  # the kernel
    return torch.mm(scores.expand(-1, 2), weights)  # what Inductor's map says


forward(torch.rand(5000, 1), torch.rand(2, 3))
arguments = torch.rand(5_000_000, 1), torch.rand(2, 3)
print("ready", flush=True)
forward(*arguments)
