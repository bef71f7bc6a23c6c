"""Prints the CPU time that judging takes, in all threads together."""

import time

import torch
import torch.nn.functional as F

import dmlref


def measure(label, reference, shapes, dtype, repeats=1):
    torch.manual_seed(0)
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    actual = reference(*(x.float() for x in inputs)).to(dtype)
    start = time.process_time()
    for _ in range(repeats):
        dmlref.assert_close(actual, reference, *inputs)
    print(f"{(time.process_time() - start) / repeats:8.3f} s  {label}, {dtype}", flush=True)


def linear_silu(x, w):
    return F.silu(F.linear(x, w))


if __name__ == "__main__":
    measure("the first call, which loads PyTorch's tracing", linear_silu, [(16, 64)] * 2, torch.float32)
    measure("linear and SiLU, 16 x 64 x 16", linear_silu, [(16, 64)] * 2, torch.float32, 50)
    measure("a 4,096-square product", torch.mm, [(4096, 4096)] * 2, torch.float16)
