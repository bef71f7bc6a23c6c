"""Four Triton kernels. Each takes the name of a bug to plant, or "" for none."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def product_kernel(a, b, c, M, N, K, BUG: tl.constexpr, TILE: tl.constexpr, STEP: tl.constexpr):  # type: ignore[no-untyped-def]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    end = K
    if BUG == "the last 8 terms dropped":
        end = K - 8
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, STEP):
        k = start + tl.arange(0, STEP)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < end), 0)
        right = tl.load(b + columns * K + k[:, None], (columns < N) & (k[:, None] < end), 0)
        if BUG == "one term lost in the last row":
            left = tl.where((rows == M - 1) & (k[None, :] == STEP), 0, left).to(right.dtype)
        total = tl.dot(left, right, total, input_precision="ieee")
        if BUG == "a bfloat16 accumulator":
            total = total.to(tl.bfloat16).to(tl.float32)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


def linear(x: Tensor, w: Tensor, bug: str = "") -> Tensor:
    y = x.new_empty(len(x), len(w))
    product_kernel[triton.cdiv(len(x), 64), triton.cdiv(len(w), 64)](x, w, y, *y.shape, x.shape[1], bug, 64, 32)
    return y


@triton.jit
def softmax_kernel(x, y, N, BUG: tl.constexpr, WIDTH: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, WIDTH)
    offsets = tl.program_id(0) * N + columns
    if BUG == "padded with 0":
        row = tl.load(x + offsets, columns < N, 0).to(tl.float32)
    else:
        row = tl.load(x + offsets, columns < N, -float("inf")).to(tl.float32)
    terms = tl.exp(row - tl.max(row))
    if BUG == "the first 32 terms left out of the sum":
        total = tl.sum(tl.where(columns < 32, 0, terms))
    else:
        total = tl.sum(terms)
    if BUG == "the last element is 0":
        terms = tl.where(columns == N - 1, 0, terms)
    tl.store(y + offsets, terms / total, columns < N)


def softmax(x: Tensor, bug: str = "") -> Tensor:
    y = torch.empty_like(x)
    softmax_kernel[(len(x),)](x, y, x.shape[1], bug, triton.next_power_of_2(x.shape[1]), num_warps=8)
    return y


@triton.jit
def layer_norm_kernel(x, weight, bias, y, N, BUG: tl.constexpr, WIDTH: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, WIDTH)
    offsets, inside = tl.program_id(0) * N + columns, columns < N
    row = tl.load(x + offsets, inside, 0).to(tl.float32)
    if BUG == "a mean over the padded width":
        centred = row - tl.sum(row) / WIDTH
    else:
        centred = row - tl.sum(row) / N
    if BUG != "the padding counts in the variance":
        centred = tl.where(inside, centred, 0)
    epsilon = 1e-5
    if BUG == "an epsilon of 1e-3":
        epsilon = 1e-3
    normalized = centred * tl.rsqrt(tl.sum(centred * centred) / N + epsilon)
    tl.store(y + offsets, normalized * tl.load(weight + columns, inside) + tl.load(bias + columns, inside), inside)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, bug: str = "") -> Tensor:
    y = torch.empty_like(x)
    layer_norm_kernel[(len(x),)](x, weight, bias, y, x.shape[1], bug, triton.next_power_of_2(x.shape[1]), num_warps=8)
    return y


@triton.jit
def attention_kernel(q, k, v, y, S, group, scale, BUG: tl.constexpr, SIZE: tl.constexpr, TILE: tl.constexpr):  # type: ignore[no-untyped-def]
    head, along = tl.program_id(1), tl.arange(0, SIZE)[None, :]
    key_head = head // group
    if BUG == "heads swapped":
        key_head = head % (tl.num_programs(1) // group)
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    queries = tl.load(q + (head * S + rows) * SIZE + along, rows < S, 0)
    peak, total = tl.full((TILE, 1), -float("inf"), tl.float32), tl.zeros((TILE, 1), tl.float32)
    result = tl.zeros((TILE, SIZE), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = start + tl.arange(0, TILE)
        offsets, inside = (key_head * S + keys[:, None]) * SIZE + along, keys[:, None] < S
        scores = tl.dot(queries, tl.trans(tl.load(k + offsets, inside, 0)), input_precision="ieee") * scale
        is_seen = keys[None, :] <= rows
        if BUG == "the last key is never seen":
            is_seen = is_seen & (keys[None, :] < S - 1)
        scores = tl.where(is_seen, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
        weights, shrink = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        total = total * shrink + tl.sum(weights, 1, keep_dims=True)
        if BUG != "no rescaling when the maximum grows":
            result *= shrink
        result = tl.dot(weights.to(queries.dtype), tl.load(v + offsets, inside, 0), result, input_precision="ieee")
        peak = new_peak
    tl.store(y + (head * S + rows) * SIZE + along, result / total, rows < S)


def attention(q: Tensor, k: Tensor, v: Tensor, bug: str = "") -> Tensor:
    """Flash attention, causal and with grouped heads, on [head, position, size]."""
    y, (heads, positions, size) = torch.empty_like(q), q.shape
    grid = triton.cdiv(positions, 32), heads
    attention_kernel[grid](q, k, v, y, positions, heads // len(k), size**-0.5, bug, size, 32, num_stages=1)
    return y
