"""Attention and rotary embedding, ONNX's own and ONNX Runtime's."""

import functools
import math

import numpy as np

from dmlref import functions as f
from dmlref.arrays import Array
from dmlref.errors import Error
from dmlref.graph import Value

from .elementwise import add, multiply
from .indexing import checked
from .node import MICROSOFT, Node, Partly, Result, refuse, translates


def by_head(x: Value, heads: int) -> Value:
    """[batch, head, position, size], from that or from [batch, position, head * size]."""
    return x if x.rank == 4 else x.reshape([*x.shape[:2], heads, -1]).transpose(1, 2)


def by_position(x: Value) -> Value:
    return x.transpose(1, 2).reshape([x.shape[0], x.shape[2], -1])


def after(past: Value | None, new: Value) -> Value:
    return f.concat([past, new], 2) if past else new


def causal(queries: int, keys: int, past: int) -> Array:
    return np.arange(keys) <= past + np.arange(queries)[:, None]


def attend(node: Node, q: Value, k: Value, v: Value, bias: Value | None, keep: Array | None) -> Value:
    """With the node's `scale` and `softcap`."""
    scale, cap = node.get("scale") or 1 / math.sqrt(q.shape[3]), node.get("softcap")
    mask = None if keep is None or keep.all() else node.graph.input(keep)
    if not cap:
        return f.attention(q, k, v, scale, bias, mask)
    owner = node.graph.input(np.arange(q.shape[1]) // (q.shape[1] // k.shape[1]))
    scores = f.matmul(q, f.take(k, owner, 1).transpose(), alpha=scale)
    scores = f.elementwise("ACTIVATION_SCALED_TANH", scores, Alpha=cap, Beta=1 / cap)
    scores = add(scores, bias) if bias else scores
    return f.matmul(f.softmax(f.where(mask, scores, -math.inf) if mask else scores, [3]), f.take(v, owner, 1))


@translates("Attention")
def attention(node: Node) -> list[Value] | None:
    q, heads = by_head(node[0], node.get("q_num_heads")), node.get("kv_num_heads")
    k, v = (after(node.optional(index + 3), by_head(node[index], heads)) for index in (1, 2))
    is_short = node.has(3) and node.shape(3)[-1] != k.shape[2]
    if node.get("softcap") or node.get("softmax_precision", 1) != 1 or node.wants(3) or node.has(6) or is_short:
        return None
    keep = causal(q.shape[2], k.shape[2], node.shape(4)[2] if node.has(4) else 0) if node.get("is_causal") else None
    is_boolean = node.has(3) and node.tensor(3).dtype == np.bool_
    if is_boolean:
        keep = node.array(3) if keep is None else node.array(3) & keep
    y = attend(node, q, k, v, None if is_boolean else node.optional(3), keep)
    return [y if node[0].rank == 4 else by_position(y), k, v]


def rotate(x: Value, cos: Value, sin: Value, interleaved: bool) -> Value:
    """Turns pairs of the first elements of each head of x. The angles are [batch, position, pair]."""
    pairs, (cos, sin) = cos.shape[-1], (angles.unsqueeze(1) for angles in (cos, sin))
    starts, step = ((0, 1), 2) if interleaved else ((0, pairs), 1)
    a, b = (f.slice_axis(x, 3, start, pairs, step) for start in starts)
    turned = [f.elementwise("SUBTRACT", multiply(a, cos), multiply(b, sin)), add(multiply(a, sin), multiply(b, cos))]
    if interleaved:
        turned = [f.concat([part.unsqueeze(4) for part in turned], 4).reshape([*x.shape[:3], -1])]
    rest = [f.slice_axis(x, 3, 2 * pairs, x.shape[3] - 2 * pairs)] if x.shape[3] > 2 * pairs else []
    return f.concat(turned + rest, 3)


def angles_at(node: Node, first: int, positions: Array) -> list[Value]:
    """Rows of the cosines and the sines, which are inputs `first` and the next. Those tables can be long."""
    rows = checked(positions, node.shape(first)[0])
    if all(node.tensor(index).value is None for index in (first, first + 1)):
        return [node.graph.input(node.array(index)[rows]) for index in (first, first + 1)]
    return [f.take(node[index], node.graph.input(rows), 0) for index in (first, first + 1)]


def positions_from(ids: Array, count: int) -> Array:
    """A single id is that of the first position."""
    return ids.reshape(1, 1) + np.arange(count) if ids.size == 1 else ids.reshape(-1, count)


def rotary_embedding(node: Node, heads: int, cos: Value, sin: Value) -> Value:
    x = by_head(node[0], heads)
    pairs = (node.get("rotary_embedding_dim") or x.shape[3]) // 2
    y = rotate(x, f.slice_axis(cos, 2, 0, pairs), f.slice_axis(sin, 2, 0, pairs), bool(node.get("interleaved")))
    return y if node[0].rank == 4 else by_position(y)


@translates("RotaryEmbedding")
def standard_rotary_embedding(node: Node) -> Value:
    angles = angles_at(node, 1, node.array(3)) if node.has(3) else [node[1], node[2]]
    return rotary_embedding(node, node.get("num_heads"), *angles)


@translates("RotaryEmbedding", domain=MICROSOFT)
def microsoft_rotary_embedding(node: Node) -> Value:
    refuse(node.get("is_packed_batching") or node.get("scale", 1) != 1, "a packed batch, or scaled positions")
    heads = node.get("num_heads") or node.shape()[-1] // (2 * node.shape(2)[1])
    return rotary_embedding(node, heads, *angles_at(node, 2, positions_from(node.array(1), node.shape()[-2])))


@translates("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(node: Node) -> list[Result]:
    """Each sequence of the batch has its own length. What lies beyond it, in any output, is not defined."""
    refuse(node.get("smooth_softmax", -1) == 1 or any(map(node.has, range(11, len(node.inputs)))), "sinks or scales")
    heads, groups, (batch, count, _) = node.need("num_heads"), node.need("kv_num_heads"), node.shape()
    if node.has(1):
        q, k, v = by_head(node[0], heads), by_head(node[1], groups), by_head(node[2], groups)
    else:
        packed, spans = by_head(node[0], heads + 2 * groups), ((0, heads), (heads, groups), (heads + groups, groups))
        q, k, v = (f.slice_axis(packed, 1, *span) for span in spans)
    lengths, longest, stored = node.array(5).ravel() + 1, node.number(6), node.shape(3)[2] if node.has(3) else 0
    pasts, capacity = (0 * lengths if longest == count else lengths - count), max(longest, stored)
    if (
        len(lengths) != batch
        or lengths.min() < 1
        or pasts.min() < 0
        or pasts.max() > stored
        or lengths.max() > capacity
    ):
        raise Error(
            f"seqlens_k is {(lengths - 1).tolist()}, with {count} new keys, {stored} past ones and {longest} in all"
        )
    if stored and {node.shape(3), node.shape(4)} != {(batch, groups, stored, k.shape[3])}:
        raise Error(f"the past keys and values have the sizes {list(node.shape(3))} and {list(node.shape(4))}")
    if node.get("do_rotary"):
        positions = pasts[:, None] + np.arange(count)
        if node.has(9):
            positions = positions_from(node.array(9), count)
        cos, sin = angles_at(node, 7, positions)
        q, k = (rotate(x, cos, sin, bool(node.get("rotary_interleaved"))) for x in (q, k))

    def sequence(index: int, past: int) -> list[Value]:
        def own(x: Value) -> Value:
            return f.slice_axis(x, 0, index % x.shape[0], 1)

        keys, values = (
            after(f.slice_axis(own(node[cache]), 2, 0, past) if past else None, own(new))
            for cache, new in ((3, k), (4, v))
        )
        keep, window = causal(count, past + count, past), node.get("local_window_size", -1)
        keep &= ~causal(count, past + count, past - window) if window > 0 else True
        bias = f.slice_axis(own(node[10]), 3, 0, past + count) if node.has(10) else None
        y = by_position(attend(node, own(q), keys, values, bias, keep))
        return [y, *(f.pad(x, [0, 0], [capacity - past - count, 0]) for x in (keys, values))]

    sequences = [sequence(index, past) for index, past in enumerate(pasts.tolist())]
    y, keys, values = (f.concat(parts, 0) for parts in zip(*sequences, strict=True))
    is_query = (pasts[:, None] + np.arange(count) < lengths[:, None])[:, :, None]
    is_key = (np.arange(capacity) < lengths[:, None])[:, None, :, None]
    return [partly(y, is_query), partly(keys, is_key), partly(values, is_key)]


def partly(x: Value, defined: Array) -> Result:
    return x if defined.all() else Partly(f.where(x.graph.input(defined), x, 0), defined)


def padding_bias(node: Node, index: int, keys: int, like: Value) -> Value | None:
    """ONNX Runtime adds mask_filter_value to the scores of padding, given as lengths or as a mask."""
    if not node.has(index):
        return None
    mask, batch = node.array(index), like.shape[0]
    refuse(mask.ndim == 1 and mask.size != batch or mask.ndim > 3, "this form of mask")
    keep = np.arange(keys) < mask[:, None] if mask.ndim == 1 else mask > 0
    filled = np.where(keep.reshape(batch, 1, -1, keys), 0, node.get("mask_filter_value", -10000.0))
    return node.graph.input(filled, dtype=like.dtype)


def masked_attention(node: Node, q: Value, k: Value, v: Value, mask: int) -> Value:
    """MultiHeadAttention and Attention of ONNX Runtime both have their attention_bias as input 5."""
    biases = [bias for bias in (padding_bias(node, mask, k.shape[2], q), node.optional(5)) if bias]
    keep = causal(q.shape[2], k.shape[2], k.shape[2] - q.shape[2]) if node.get("unidirectional") else None
    return by_position(attend(node, q, k, v, functools.reduce(add, biases) if biases else None, keep))


@translates("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(node: Node) -> list[Value]:
    refuse(not node.has(2) or node.has(8) or node.has(9), "packed inputs or a shared cache")
    parts, start = [], 0
    for x in (node[0], node[1], node[2]):
        if node.has(3) and x.rank == 3:
            x, start = add(x, f.slice_axis(node[3], 0, start, x.shape[2])), start + x.shape[2]
        parts.append(by_head(x, node.need("num_heads")))
    k, v = after(node.optional(6), parts[1]), after(node.optional(7), parts[2])
    return [masked_attention(node, parts[0], k, v, mask=4), k, v]


@translates("Attention", domain=MICROSOFT)
def projected_attention(node: Node) -> Value:
    refuse(node.has(4) or node.get("do_rotary"), "this Attention with a past or with rotation")
    projected = f.matmul(node[0], node[1], node.optional(2))
    widths = node.get("qkv_hidden_sizes") or [projected.shape[2] // 3] * 3
    spans = zip(np.cumsum([0, *widths[:2]]).tolist(), widths, strict=True)
    q, k, v = (by_head(f.slice_axis(projected, 2, *span), node.need("num_heads")) for span in spans)
    return masked_attention(node, q, k, v, mask=3)
