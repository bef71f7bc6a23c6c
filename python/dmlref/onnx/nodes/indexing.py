"""Operators that take or give positions."""

import math

import numpy as np

from dmlref import functions as f
from dmlref.arrays import Array, is_float
from dmlref.graph import Output, Value

from .node import Node, Result, counted_from_start, refuse, require_defined, translates

COMBINATIONS = {"add": "ADD", "mul": "MULTIPLY", "max": "MAX", "min": "MIN"}
# Each repeat of an index costs a pass over the tensor.
MOST_REPEATS = 32


def checked(indices: Array, sizes: int | tuple[int, ...]) -> Array:
    """Counted from the start."""
    require_defined(((indices >= -np.array(sizes)) & (indices < sizes)).all(), "an index out of range")
    return np.asarray(indices % sizes)


def indices_of(node: Node, sizes: int | tuple[int, ...]) -> Value:
    if node.tensor(1).contents is not None:
        checked(node.array(1), sizes)
    return node[1]


@translates("Gather")
def gather(node: Node) -> Value:
    return f.take(node[0], indices_of(node, node.shape()[node.axis(0)]), node.axis(0))


@translates("GatherElements")
def gather_elements(node: Node) -> Result:
    x, axis = node[0], node.axis(0)
    used = [x.shape[axis] if other == axis else size for other, size in enumerate(node.shape(1))]
    x = f.slice_axes(x, [0] * x.rank, used, [1] * x.rank)
    return node.graph.op("GATHER_ELEMENTS", InputTensor=x, IndicesTensor=indices_of(node, x.shape[axis]), Axis=axis)


@translates("GatherND")
def gather_tuples(node: Node) -> Value:
    x, batches, (*tuples, length) = node[0], node.get("batch_dims", 0), node.shape(1)
    indices = indices_of(node, x.shape[batches : batches + length])
    y: Value = node.graph.op("GATHER_ND1", InputTensor=x, IndicesTensor=indices, BatchDimensionCount=batches)
    return y.reshape([*tuples, *x.shape[batches + length :]])


def scatter_rows(node: Node, rows: Value, targets: Array, updates: Value) -> Value:
    """Puts each row of `updates` into the row that it targets, in rounds within which no target repeats."""
    reduction, targets = node.get("reduction", "none"), targets.ravel()
    order = np.argsort(targets, kind="stable")
    repeat = np.arange(targets.size) - np.searchsorted(targets[order], targets[order])
    require_defined(reduction != "none" or not repeat.any(), "an index that repeats")
    rounds_in_order = is_float(rows.dtype) and reduction in ("add", "mul")
    refuse(repeat.max() >= (2 if rounds_in_order else MOST_REPEATS), "so many updates of one element")
    for turn in range(repeat.max() + 1):
        chosen = order[repeat == turn]
        where, new = node.graph.input(targets[chosen].astype(np.int64)), f.take(updates, node.graph.input(chosen), 0)
        if reduction != "none":
            new = f.elementwise(COMBINATIONS[reduction], f.take(rows, where, 0), new)
        rows = node.graph.op("SCATTER_ND", InputTensor=rows, IndicesTensor=where.reshape([-1, 1]), UpdatesTensor=new)
    return rows.reshape(node.shape())


@translates("Scatter", "ScatterElements")
def scatter_elements(node: Node) -> Value:
    axis, coordinates = node.axis(0), list(np.indices(node.shape(1), sparse=True))
    coordinates[axis] = checked(node.array(1), node.shape()[axis])
    targets = np.ravel_multi_index(coordinates, node.shape())
    return scatter_rows(node, node[0].reshape([-1, 1]), np.asarray(targets), node[2].reshape([-1, 1]))


@translates("ScatterND")
def scatter_tuples(node: Node) -> Value:
    sizes = node.shape()[: node.shape(1)[-1]]
    targets = np.asarray(np.ravel_multi_index(tuple(np.moveaxis(checked(node.array(1), sizes), -1, 0)), sizes))
    return scatter_rows(node, node[0].reshape([math.prod(sizes), -1]), targets, node[2].reshape([targets.size, -1]))


@translates("TensorScatter")
def update_cache(node: Node) -> Result:
    cache, update, axis = node[0], node[1], node.axis(-2)
    starts = node.array(2) if node.has(2) else np.zeros(cache.shape[0], np.int64)
    along = np.arange(update.shape[axis]).reshape([-1] + [1] * (cache.rank - axis - 1))
    positions = starts.reshape([-1] + [1] * (cache.rank - 1)) + along
    positions = positions % cache.shape[axis] if node.get("mode") == "circular" else positions
    indices = node.graph.input(checked(positions, cache.shape[axis])).broadcast_to(update.shape)
    return node.graph.op("SCATTER_ELEMENTS", InputTensor=cache, IndicesTensor=indices, UpdatesTensor=update, Axis=axis)


@translates("OneHot")
def one_hot(node: Node) -> Result:
    axis = counted_from_start(node.get("axis", -1), len(node.shape()) + 1)
    indices = f.cast(node[0], "INT64").unsqueeze(axis)
    output = Output([int(node.number(1)) if other == axis else size for other, size in enumerate(indices.shape)])
    return node.graph.op("ONE_HOT", IndicesTensor=indices, ValuesTensor=node[2], OutputTensor=output, Axis=axis)


@translates("TopK")
def top_k(node: Node) -> list[Result]:
    require_defined(node.get("sorted", 1), "the order of an unsorted TopK")
    direction = "DECREASING" if node.get("largest", 1) else "INCREASING"
    values, indices = node.graph.op(
        "TOP_K1", InputTensor=node[0], Axis=node.axis(-1), K=node.number(1, "k"), AxisDirection=direction
    )
    return [values, f.cast(indices, "INT64")]


@translates("NonZero")
def nonzero(node: Node) -> Array:
    require_defined(node.shape(), "the coordinates of a scalar")
    return np.array(np.nonzero(node.array(0)), np.int64)


@translates("Compress")
def compress(node: Node) -> Result:
    x, axis = (node[0].reshape([-1]), 0) if node.get("axis") is None else (node[0], node.axis(0))
    chosen = np.flatnonzero(node.array(1)[: x.shape[axis]])
    if chosen.size == 0:
        return np.empty((*x.shape[:axis], 0, *x.shape[axis + 1 :]), node.tensor(0).dtype)
    return f.take(x, node.graph.input(chosen), axis)
