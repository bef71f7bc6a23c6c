"""Operators that make, copy or select elements. Views need no rule."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import functions as f
from ..arrays import Array, is_float
from ..errors import Unsupported
from ..functions import Operand
from ..graph import Value
from .memory import accumulate, known, spread
from .pointwise import convert
from .rules import (
    DECOMPOSITIONS,
    RULES,
    Result,
    add,
    decomposed_by_pytorch,
    decomposition,
    divide,
    multiply,
    rule,
    subtract,
)

aten: Any = torch.ops.aten

decomposed_by_pytorch(
    """
    block_diag channel_shuffle diag_embed diagonal_backward embedding_dense_backward eye index_copy index_fill
    pixel_shuffle pixel_unshuffle roll rot90 select_backward slice_backward stack unfold_backward
    """
)


RULES.update(dict.fromkeys(["empty", "empty_strided", "empty_permuted"], lambda out, *sizes: None))
RULES.update(
    _efficientzerotensor=lambda out, sizes: out.scalar(0),
    zeros=lambda out, sizes: out.scalar(0),
    ones=lambda out, sizes: out.scalar(1),
    full=lambda out, sizes, value: convert(out, value),
    scalar_tensor=lambda out, value: convert(out, value),
    fill=lambda out, x, value: convert(out, value),
    zero=lambda out, x: out.scalar(0),
    clone=lambda out, x: x,
    lift_fresh_copy=lambda out, x: x,
)


def made_like(name: str) -> None:
    """These use only the shape or the type of a tensor, which may have no elements."""
    factory = getattr(aten, name)

    @decomposition(f"new_{name}")
    def new(x: Tensor, *args: Any, dtype: torch.dtype | None = None, **ignored: object) -> Tensor:
        return factory(*args, dtype=dtype or x.dtype)


for name in ("empty", "empty_strided", "zeros", "ones", "full"):
    made_like(name)
RULES.update(
    empty_like=lambda out, x: None,
    zeros_like=RULES["zero"],
    ones_like=lambda out, x: out.scalar(1),
    full_like=RULES["fill"],
)


@rule("arange")
def arange(out: Result, *bounds: float) -> Value:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    positions = np.arange(out.shape[0])
    if not is_float(out.dtype):
        return out.graph.input(int(start) + positions * int(step), "arange")
    # Whole numbers that the type holds are exact, however they are computed.
    values = start + positions * step
    if start == int(start) and step == int(step) and abs(values).max() <= 2**24:
        return out.graph.input(values, "arange", "FLOAT32")
    return f.scaled(out.graph.input(positions, "arange", "FLOAT32"), step, start)


@rule("linspace.default")
def linspace(out: Result, start: float, end: float, steps: int) -> Value:
    """PyTorch counts each half from its own end."""
    if not is_float(out.dtype):
        raise Unsupported("integers")
    positions = np.arange(steps)
    is_first_half = positions < max(steps // 2, 1)
    first, last = out.operand(out.widened(start)), out.operand(out.widened(end))
    step = divide(subtract(last, first), max(steps - 1, 1))
    counts = out.operand(out.graph.input(np.where(is_first_half, positions, positions - steps + 1), "steps"))
    return add(f.where(out.graph.input(is_first_half, "half"), first, last), multiply(step, counts))


@decomposition("repeat_interleave.Tensor")
def repeated_positions(counts: Any, *, output_size: int | None = None) -> Tensor:
    with counts.tracer.paused():
        positions = np.repeat(np.arange(counts.numel()), counts.tracer.numbers_of(counts, "a number of repeats"))
        return counts.tracer.stand_in(torch.from_numpy(positions).to(counts.dtype), "repeats")


@decomposition("take")
def take(x: Tensor, indices: Tensor) -> Tensor:
    return aten.index(x.reshape(-1), [indices])


@decomposition("put")
def put(x: Tensor, indices: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return x.reshape(-1).index_put([indices.reshape(-1)], source.reshape(-1), accumulate).reshape(x.shape)


@decomposition("cat")
def without_empty_parts(parts: list[Tensor], dim: int = 0) -> Any:
    kept = [part for part in parts if part.numel() > 0]
    if len(kept) in (0, len(parts)):
        return NotImplemented
    dtype = kept[0].dtype
    for part in parts:
        dtype = torch.promote_types(dtype, part.dtype)
    return torch.cat(kept, dim).to(dtype)


@rule("cat")
def concatenate(out: Result, parts: list[Value], dim: int = 0) -> Value:
    return f.concat([out.operand(part) for part in parts], dim)


@rule("flip")
def flip(out: Result, x: Value, dims: list[int]) -> Value:
    steps = [-1 if axis in map(x.axis, dims) else 1 for axis in range(x.rank)]
    return f.slice_axes(
        x, [size - 1 if step < 0 else 0 for size, step in zip(x.shape, steps, strict=True)], x.shape, steps
    )


@rule("repeat")
def repeat(out: Result, x: Value, repeats: list[int]) -> Value:
    return x.graph.op("TILE", InputTensor=x.with_rank(len(repeats)), Repeats=repeats) if repeats else x


@rule("tril")
def lower_triangle(out: Result, x: Value, diagonal: int = 0) -> Value:
    return f.where(x.graph.input(np.tri(x.shape[-2], x.shape[-1], diagonal, dtype=bool), "triangle"), x, 0)


@rule("triu")
def upper_triangle(out: Result, x: Value, diagonal: int = 0) -> Value:
    return f.where(x.graph.input(np.tri(x.shape[-2], x.shape[-1], diagonal - 1, dtype=bool), "triangle"), 0, x)


def scatter_into(view: Any) -> Callable[..., Tensor]:
    def steps(x: Tensor, source: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        y = x.clone()
        view(y, *args, **kwargs).copy_(source)
        return y

    return steps


DECOMPOSITIONS.update(
    {f"{name}_scatter": scatter_into(getattr(aten, name)) for name in ("diagonal", "select", "slice")}
)


def padding(mode: str) -> Callable[..., Value]:
    def translate(out: Result, x: Value, amounts: list[int], value: float = 0) -> Value:
        return f.pad(x, amounts[-2::-2], amounts[::-2], mode, bool(value) if out.is_bool else value)

    return translate


def padding_backward(mode: Any) -> Callable[..., Value]:
    def translate(out: Result, gradient: Value, x: Value, amounts: list[int]) -> Value:
        sizes, targets = x.shape[-(len(amounts) // 2) :], []
        for size, start, end in zip(sizes, amounts[-2::-2], amounts[::-2], strict=True):
            padded = np.pad(np.arange(size), (max(start, 0), max(end, 0)), mode)
            targets.append(padded[max(-start, 0) :][: size + start + end])
        return spread(out.widened(gradient), [np.arange(each.size) for each in targets], targets, sizes)

    return translate


RULES["constant_pad_nd"] = padding("CONSTANT")
for rank in (1, 2, 3):
    RULES[f"reflection_pad{rank}d"] = padding("REFLECTION")
    RULES[f"replication_pad{rank}d"] = padding("EDGE")
    RULES[f"reflection_pad{rank}d_backward"] = padding_backward("reflect")
    RULES[f"replication_pad{rank}d_backward"] = padding_backward("edge")


@rule("index_select")
def index_select(out: Result, x: Value, dim: int, indices: Value) -> Value:
    return f.take(x.with_rank(1), indices, dim)


@rule("embedding")
def embedding(out: Result, table: Value, indices: Value, *gradient_options: object) -> Value:
    return f.take(table, indices, 0)


def corner(x: Value, shape: Sequence[int], but_axis: int | None = None) -> Value:
    """PyTorch's indices may be smaller than the tensors that go with them; DirectML's may not."""
    counts = [x.shape[axis] if axis == but_axis else size for axis, size in enumerate(shape)]
    return f.slice_axes(x, [0] * x.rank, counts, [1] * x.rank)


@rule("gather")
def gather(out: Result, x: Value, dim: int, indices: Value, *, sparse_grad: bool = False) -> Value:
    x, indices = x.with_rank(1), indices.with_rank(1)
    return x.graph.op(
        "GATHER_ELEMENTS", InputTensor=corner(x, indices.shape, x.axis(dim)), IndicesTensor=indices, Axis=dim
    )


def flat_positions(x: Value, dim: int, indices: Value) -> Value:
    """Where the indices of a scatter lead in x as a flat list."""
    axis, grid = x.axis(dim), np.indices(indices.shape, sparse=True)
    strides = [math.prod(x.shape[other + 1 :]) for other in range(x.rank)]
    others = sum((grid[other] * strides[other] for other in range(x.rank) if other != axis), np.int64(0))
    return add(multiply(f.cast(indices, "INT64"), strides[axis]), x.graph.input(np.asarray(others), "positions"))


@rule("scatter.src", "scatter.value")
def scatter(out: Result, x: Value, dim: int, indices: Value, source: Operand) -> Value:
    x, indices = x.with_rank(1), indices.with_rank(1)
    updates = corner(source.with_rank(1), indices.shape) if isinstance(source, Value) else convert(out, source)
    flat = {
        "InputTensor": x.reshape([-1]),
        "IndicesTensor": flat_positions(x, dim, indices).reshape([-1]),
        "UpdatesTensor": updates.broadcast_to(indices.shape).reshape([-1]),
    }
    return x.graph.op("SCATTER_ELEMENTS", Axis=0, **flat)


def added_at(out: Result, x: Value, rows: Value, updates: Value) -> Value:
    """x[rows[i]] += updates[i], where a row may repeat."""
    positions: Array = known(rows, "the index of a sum")
    if positions.min() < -x.shape[0] or positions.max() >= x.shape[0]:
        raise IndexError(f"an index is out of range for {x.shape[0]} elements")
    dtype = x.dtype if is_float(x.dtype) else "INT64"
    return convert(out, accumulate(f.cast(x, dtype), positions % x.shape[0], f.cast(updates, dtype)))


@rule("scatter_add")
def scatter_add(out: Result, x: Value, dim: int, indices: Value, source: Value) -> Value:
    x, indices = x.with_rank(1), indices.with_rank(1)
    updates = corner(source.with_rank(1), indices.shape).reshape([-1])
    return added_at(out, x.reshape([-1]), flat_positions(x, dim, indices), updates)


@rule("index_add")
def index_add(out: Result, x: Value, dim: int, indices: Value, source: Value, *, alpha: float = 1) -> Value:
    source = source if alpha == 1 else out.operand(multiply(out.widened(source), out.widened(alpha)))
    return added_at(out, x.with_rank(1).transpose(0, dim), indices, source.with_rank(1).transpose(0, dim)).transpose(
        0, dim
    )


def is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def without_masks(indices: list[Any]) -> list[Tensor | None]:
    return [each for index in indices for each in (index.nonzero().unbind(1) if is_mask(index) else [index])]


@decomposition("nonzero")
def nonzero(x: Any) -> Tensor:
    with x.tracer.paused():
        found = np.argwhere(x.tracer.numbers_of(x, "the shape of a selection by a mask"))
        return x.tracer.stand_in(torch.from_numpy(np.ascontiguousarray(found)), "selected")


@decomposition("masked_select")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return aten.index(x.reshape(-1), [mask.reshape(-1)])


@decomposition("masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    positions = mask.reshape(-1).nonzero()[:, 0]
    return x.reshape(-1).index_put([positions], source.reshape(-1)[: len(positions)]).reshape(x.shape)


@decomposition("index", "_unsafe_index")
def index_by_masks(x: Tensor, indices: list[Tensor | None]) -> Any:
    return aten.index(x, without_masks(indices)) if any(map(is_mask, indices)) else NotImplemented


@decomposition("index_put", "_unsafe_index_put", "_index_put_impl")
def put_by_masks(x: Tensor, indices: list[Any], values: Tensor, accumulate: bool = False, unsafe: bool = False) -> Any:
    if len(indices) == 1 and is_mask(indices[0]) and values.numel() == 1 and not accumulate:
        # This needs no shape from the data, so the mask may be computed.
        return x.masked_fill(indices[0].bool()[(..., *[None] * (x.dim() - indices[0].dim()))], values.reshape(()))
    if any(map(is_mask, indices)):
        return aten.index_put(x, without_masks(indices), values, accumulate)
    return x.clone() if any(index is not None and index.numel() == 0 for index in indices) else NotImplemented


class Selection:
    """x[indices] as rows of a matrix: the indexed axes are moved to the front, and merged."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        self.order = [*given, *(axis for axis in range(x.rank) if axis not in given)]
        self.moved = x.permute(self.order)
        self.rest = self.moved.shape[len(given) :]
        self.matrix = self.moved.reshape([-1, math.prod(self.rest)])
        self.rows = x.graph.scalar(0, "INT64")
        for axis, index in given.items():
            index = f.cast(index, "INT64")
            index = f.where(f.elementwise("LOGICAL_LESS_THAN", index, 0), add(index, x.shape[axis]), index)
            self.rows = add(multiply(self.rows, x.shape[axis]), index)
        # The axes of adjacent indices stay in their place; otherwise they come first.
        before = min(given) if max(given) - min(given) < len(given) else 0
        count = self.rows.rank
        self.result_order = [
            *range(count, count + before),
            *range(count),
            *range(count + before, count + len(self.rest)),
        ]


@rule("index", "_unsafe_index")
def index(out: Result, x: Value, indices: list[Value | None]) -> Value:
    selection = Selection(x, indices)
    rows = f.take(selection.matrix, selection.rows, 0)
    return rows.reshape(selection.rows.shape + selection.rest).permute(selection.result_order)


@rule("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(
    out: Result, x: Value, indices: list[Value | None], values: Value, accumulate: bool = False, unsafe: bool = False
) -> Value:
    selection = Selection(x, indices)
    shape, order = selection.rows.shape + selection.rest, selection.result_order
    if values.rank > len(shape):
        values = values.squeeze(range(values.rank - len(shape)))
    updates = values.broadcast_to([shape[axis] for axis in order]).permute(np.argsort(order).tolist())
    updates, rows = updates.reshape([selection.rows.size, -1]), selection.rows.reshape([-1, 1])
    if accumulate:
        y = added_at(out, selection.matrix, rows, updates)
    else:
        y = x.graph.op(
            "SCATTER_ELEMENTS", InputTensor=selection.matrix, IndicesTensor=rows, UpdatesTensor=updates, Axis=0
        )
    return y.reshape(selection.moved.shape).permute(np.argsort(selection.order).tolist())
