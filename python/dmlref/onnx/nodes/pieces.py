"""Cuts a node with a large weight into smaller ones, so that judging it takes little memory."""

import copy
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import onnx

from dmlref.arrays import Array

from .node import MICROSOFT
from .translator import function_key

MOST_WEIGHTS = 2**22


class Piece(NamedTuple):
    node: onnx.NodeProto
    inputs: Mapping[str, Array]
    # Of the output's last axis. None is all of it.
    columns: slice | None = None


def pieces(node: onnx.NodeProto, inputs: Mapping[str, Array]) -> Iterator[Piece]:
    names, kind = list(node.input), function_key(node)[:2]
    numbers = {attribute.name: attribute.i for attribute in node.attribute}
    is_large = len(names) >= 2 and len(inputs) == len(list(filter(None, names))) and "" not in names[:2]
    is_large = is_large and max(inputs[name].size for name in names[:2]) > MOST_WEIGHTS
    if is_large and kind == ("", "Gather") and numbers.get("axis", 0) == 0:
        yield rows_used(node, *(inputs[name] for name in names))
    elif is_large and kind in (("", "MatMul"), ("", "Gemm")) and inputs[names[1]].ndim == 2:
        yield from product_by_columns(node, inputs, bool(numbers.get("transB")))
    elif is_large and kind == (MICROSOFT, "MatMulNBits") and not any(names[4:5]) and numbers.get("N", 0) > 0:
        yield from quantized_product_by_columns(node, inputs, numbers["N"])
    else:
        yield Piece(node, inputs)


def rows_used(node: onnx.NodeProto, table: Array, indices: Array) -> Piece:
    if indices.dtype.kind != "i" or not ((indices >= -len(table)) & (indices < len(table))).all():
        return Piece(node, dict(zip(node.input, (table, indices), strict=True)))
    rows, places = np.unique(indices, return_inverse=True)
    return Piece(node, dict(zip(node.input, (table[rows], places.reshape(indices.shape)), strict=True)))


def spans(columns: int, weights: int) -> list[slice]:
    width = max(columns * MOST_WEIGHTS // max(weights, 1), 1)
    return [slice(start, min(start + width, columns)) for start in range(0, columns, width)]


def product_by_columns(node: onnx.NodeProto, inputs: Mapping[str, Array], is_transposed: bool) -> Iterator[Piece]:
    b = inputs[node.input[1]]
    for span in spans(b.shape[0 if is_transposed else 1], b.size):
        cut = {node.input[1]: b[span] if is_transposed else b[:, span]}
        cut |= {c: inputs[c][..., span] for c in node.input[2:] if c and inputs[c].shape[-1:] not in ((), (1,))}
        yield Piece(node, {**inputs, **cut}, span)


def quantized_product_by_columns(node: onnx.NodeProto, inputs: Mapping[str, Array], columns: int) -> Iterator[Piece]:
    """Every input but the first has a run of elements for each column."""
    for span in spans(columns, 2 * inputs[node.input[1]].size):
        narrow = copy.deepcopy(node)
        next(attribute for attribute in narrow.attribute if attribute.name == "N").i = span.stop - span.start
        cut = {name: inputs[name].reshape(columns, -1)[span].ravel() for name in node.input[1:] if name}
        yield Piece(narrow, {**inputs, **cut}, span)
