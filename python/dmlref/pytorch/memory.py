"""PyTorch's storages and views over a graph, whose values never change."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from .. import functions as f
from ..arrays import Array, Shape, packed_strides
from ..errors import Unsupported
from ..graph import Value
from ..table import entry_of

# These choose elements, and leave their values as they are.
SELECTIONS = ("movement", "indexing")


class Layout(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Layout":
        return cls(tuple(tensor.shape), tuple(tensor.stride()), int(tensor.storage_offset()))

    def order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost."""
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])

    def is_dense(self) -> bool:
        axes = [axis for axis in self.order() if self.shape[axis] > 1]
        return tuple(self.strides[axis] for axis in axes) == packed_strides([self.shape[axis] for axis in axes])

    def positions(self) -> Array:
        """Where each element lies in its storage."""
        steps = np.ix_(*(np.arange(size) * stride for size, stride in zip(self.shape, self.strides, strict=True)))
        return np.asarray(sum(steps, self.offset), np.int64)


class Storage:
    """Holds one value, which fills it in some layout. A write replaces that value, so every view sees it."""

    def __init__(self, value: Value | None, layout: Layout) -> None:
        # None when there are no elements.
        self.value = value
        self.layout = layout
        # An input with gaps, overlaps or an offset is packed, which moves its elements.
        self.is_repacked = False

    def read(self, layout: Layout) -> Value:
        if self.value is None or 0 in layout.shape:
            raise Unsupported("DirectML has no empty tensors")
        if layout == self.layout:
            return self.value
        return f.as_strided(self._in_memory_order(), *layout)

    def write(self, layout: Layout, value: Value) -> None:
        assert self.value is not None
        if value.size != self.value.size or not layout.is_dense():
            value = scatter(self._in_memory_order(), layout.positions(), value)
            layout = Layout(value.shape, (1,), 0)
        self.value, self.layout = value, layout

    def _in_memory_order(self) -> Value:
        assert self.value is not None
        order = self.layout.order()
        packed = self.value.permute(order).packed()
        # Later views share the copy, if one was made.
        self.value = packed.permute(np.argsort(order).tolist())
        return packed


def scatter(x: Value, positions: Array, updates: Value) -> Value:
    """x as a flat list, with the updates at those positions."""
    indices = x.graph.input(positions.reshape(-1), "positions")
    flat = {"InputTensor": x.reshape([-1]), "UpdatesTensor": updates.broadcast_to(positions.shape).reshape([-1])}
    return x.graph.op("SCATTER_ELEMENTS", IndicesTensor=indices, Axis=0, **flat)


def accumulate(x: Value, rows: Array, updates: Value) -> Value:
    """Adds updates[i] to x[rows[i]]. DirectML has no such scatter, so the terms of each sum are gathered."""
    rows = rows.reshape(-1)
    targets, groups, counts = np.unique(rows, return_inverse=True, return_counts=True)
    by_target = np.argsort(groups, kind="stable")
    starts = np.cumsum(counts) - counts
    terms = f.concat([updates, f.full(x.graph, (1, *x.shape[1:]), 0, x.dtype), x], 0)
    zero_row, first_of_x = rows.size, rows.size + 1
    sources, pieces, used = np.arange(x.shape[0]), [x], x.shape[0]
    # Sums of like length go together, so that filling them up with zeros at most doubles the work.
    classes = np.frexp(counts)[1]
    for members in (np.flatnonzero(classes == length) for length in np.unique(classes)):
        steps = np.arange(counts[members].max())
        is_used = steps < counts[members, None]
        chosen = np.where(is_used, by_target[np.where(is_used, starts[members, None] + steps, 0)], zero_row)
        table = np.concatenate([first_of_x + targets[members, None], chosen], 1)
        pieces.append(f.reduce("SUM", f.take(terms, x.graph.input(table, "terms"), 0), [1]))
        sources[targets[members]] = used + np.arange(members.size)
        used += members.size
    return f.take(f.concat(pieces, 0), x.graph.input(sources, "rows"), 0)


def spread(gradient: Value, sources: Sequence[Array], targets: Sequence[Array], sizes: Sequence[int]) -> Value:
    """Along each of the last axes, adds the positions `sources` to the positions `targets` of zeros of these sizes.

    All terms of an element make one sum, as a kernel need not add them axis by axis.
    """
    leading, given = gradient.shape[: -len(sizes)], gradient.shape[-len(sizes) :]
    positions = gradient.graph.input(np.ravel_multi_index(np.ix_(*sources), given).reshape(-1), "sources")
    rows = f.take(gradient.reshape([-1, math.prod(given)]).transpose(0, 1), positions, 0)
    zeros = f.full(rows.graph, (math.prod(sizes), rows.shape[1]), 0, rows.dtype)
    sums = accumulate(zeros, np.ravel_multi_index(np.ix_(*targets), tuple(sizes)), rows)
    return sums.transpose(0, 1).reshape([*leading, *sizes])


def known(value: Value, purpose: str) -> Array:
    """The elements of a value that no rounding has a say in."""
    graph = value.graph
    pending, seen = [value], set()
    while pending:
        x = pending.pop()
        if x.source in seen or x.producer not in graph.nodes:
            continue
        seen.add(x.source)
        node = graph.nodes[x.producer]
        is_copy = node.operator == "ELEMENT_WISE_IDENTITY" and "ScaleBias" not in node.desc
        if "FLOAT" in x.dtype and not is_copy and entry_of(node.operator)["family"] not in SELECTIONS:
            raise Unsupported(
                f"{purpose} depends on computed floats ({x.producer}), whose rounding a kernel may choose"
            )
        pending += node.operands()
    return graph.case({"known": value}).compute()["known"].reshape(value.shape)
