"""The layers of real models at their real widths: eager and fused results pass, and planted bugs fail."""

import pytest
import torch
import torch.nn.functional as F

import dmlref


def normal(*shape, scale=1.0):
    return torch.randn(shape) * scale


def weights(*shape):
    return normal(*shape, scale=torch.Size(shape[1:]).numel() ** -0.5)


def linear_without_8_terms(x, w):
    return F.linear(x[:, :-8], w[:, :-8])


def swiglu(x, gate, up, activation=F.silu):
    return activation(F.linear(x, gate)) * F.linear(x, up)


def rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def rms_norm_in_steps(x, weight, width=None):
    mean = x.float().square().sum(-1, keepdim=True) / (width or x.shape[-1])
    return weight * (x.float() * torch.rsqrt(mean + 1e-6)).to(x.dtype)


def attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def attention_with_heads_swapped(q, k, v):
    """Query head h reads key head h % 2, not h // 4."""
    return attention(q, k.repeat(1, 4, 1, 1), v.repeat(1, 4, 1, 1))


def convolution(x, w, bias):
    return F.conv2d(x, w, bias, padding=1)


def convolution_with_the_wrong_padding(x, w, bias):
    return F.conv2d(F.pad(x, [1, 1, 1, 1], "replicate"), w, bias)


def rotary(x, cos, sin, sign=-1):
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([sign * high, low], -1) * sin


def rotary_inputs():
    angles = torch.outer(torch.arange(1000.0, 1128), 10000 ** -torch.linspace(0, 1, 64)).repeat(1, 2)
    return normal(1, 8, 128, 128), angles.cos(), angles.sin()


# The reference, its inputs, and the same with a bug. There are few rows, as each row has the whole width.
LAYERS = {
    "linear": (F.linear, lambda: (normal(16, 3072), weights(768, 3072)), linear_without_8_terms),
    "swiglu": (
        swiglu,
        lambda: (normal(8, 4096), weights(256, 4096), weights(256, 4096)),
        lambda *inputs: swiglu(*inputs, F.gelu),
    ),
    "rms_norm": (rms_norm, lambda: (normal(32, 4000), normal(4000)), lambda x, w: rms_norm_in_steps(x, w, 4096)),
    "rms_norm_in_steps": (
        rms_norm_in_steps,
        lambda: (normal(32, 3584), normal(3584)),
        lambda x, w: rms_norm_in_steps(x, w, 4096),
    ),
    "attention": (
        attention,
        lambda: (normal(1, 8, 256, 128), normal(1, 2, 256, 128), normal(1, 2, 256, 128)),
        attention_with_heads_swapped,
    ),
    "convolution": (
        convolution,
        lambda: (normal(1, 256, 14, 14), weights(32, 256, 3, 3), normal(32)),
        convolution_with_the_wrong_padding,
    ),
    "rotary": (rotary, rotary_inputs, lambda *inputs: rotary(*inputs, 1)),
}


def fused(function, inputs):
    """Float32 throughout, and one rounding."""
    return function(*(x.float() for x in inputs)).to(inputs[0].dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("layer", LAYERS)
def test_eager_and_fused_pass_and_the_bug_fails(layer, dtype):
    torch.manual_seed(0)
    reference, make_inputs, buggy = LAYERS[layer]
    inputs = [x.to(getattr(torch, dtype)) for x in make_inputs()]
    dmlref.assert_close(reference(*inputs), reference, *inputs)
    dmlref.assert_close(fused(reference, inputs), reference, *inputs)
    assert dmlref.judge(fused(buggy, inputs), reference, *inputs).status == "fail"
