"""scaled_dot_product_attention as one operator, whichever kernel PyTorch would choose for it."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import functions as f
from ..errors import Unsupported
from .rules import decomposition
from .tracer import REPLACEMENTS


def attend(query: Any, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float) -> Tensor:
    """On tensors of [batch, head, position, size]."""
    tracer = query.tracer
    with tracer.paused(), tracer.graph.named("scaled_dot_product_attention"):
        q, k, v = map(tracer.value_of, (query, key, value))
        bias = keep = has_keys = None
        if is_causal:
            keep = tracer.graph.input(np.tri(q.shape[2], k.shape[2], dtype=np.int32), "causal")
        elif mask is not None and mask.dtype == torch.bool:
            keep = tracer.value_of(mask)
            has_keys = f.reduce("MAX", keep, [-1], True)
        elif mask is not None:
            bias = f.cast(tracer.value_of(mask), q.dtype)
            has_keys = f.reduce("MAX", f.elementwise("LOGICAL_GREATER_THAN", bias, -math.inf), [-1], True)
        y = f.attention(q, k, v, scale, bias, keep)
        # PyTorch gives zeros for a query that sees no key.
        y = y if has_keys is None else f.where(has_keys, y, 0)
        return tracer.new_tensor(y, torch.empty(y.shape, dtype=query.dtype, device="meta"))


def gradients(
    gradient: Tensor, q: Tensor, k: Tensor, v: Tensor, y: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """By q, k, v and the scores, in the steps of flash attention: the factors of each product are narrow."""

    def product(a: Tensor, b: Tensor) -> Tensor:
        return a.to(q.dtype).float() @ b.float()

    def by_key_head(x: Tensor) -> Tensor:
        return x.to(q.dtype).unflatten(1, (-1, group)).sum(2)

    group = q.shape[1] // k.shape[1]
    k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)
    scores = product(q, k.mT) * scale
    if is_causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if mask is None:
        weights = scores.softmax(-1)
    else:
        is_hidden = ~mask if mask.dtype == torch.bool else mask == -math.inf
        scores = scores.masked_fill(is_hidden, -math.inf) if mask.dtype == torch.bool else scores + mask
        is_blind = is_hidden.all(-1, keepdim=True)
        weights = scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)
    by_scores = weights * (product(gradient, v.mT) - (gradient.float() * y.float()).sum(-1, keepdim=True))
    by_query = (product(by_scores, k) * scale).to(q.dtype)
    return (
        by_query,
        by_key_head(product(by_scores.mT, q) * scale),
        by_key_head(product(weights.mT, gradient)),
        by_scores,
    )


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float
    ) -> Tensor:
        y = attend(q, k, v, mask, is_causal, scale)
        context.save_for_backward(q, k, v, y, mask)
        context.options = is_causal, scale
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        *by_tensors, by_scores = gradients(gradient, *context.saved_tensors, *context.options)
        return *by_tensors, by_scores if context.needs_input_grad[3] else None, None, None


def scale_of(query: Tensor, scale: float | None) -> float:
    return query.shape[-1] ** -0.5 if scale is None else scale


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p != 0 or is_causal and attn_mask is not None:
        raise Unsupported("dmlref does not cover scaled_dot_product_attention with dropout, or causal and with a mask")
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError("query, key and value must have the same dtype")
    rank = max(x.dim() for x in (query, key, value))
    q, k, v = (x[(None,) * (max(rank, 4) - x.dim())] for x in (query, key, value))
    batch = torch.broadcast_shapes(*(x.shape[:-3] for x in (q, k, v)))
    heads = q.shape[-3] if enable_gqa else torch.broadcast_shapes(*(x.shape[-3:-2] for x in (q, k, v)))[0]
    key_heads = math.lcm(k.shape[-3], v.shape[-3])

    def with_heads(x: Tensor, count: int) -> Tensor:
        x = x if x.shape[-3] == count else x.repeat_interleave(count // x.shape[-3], -3)
        return x.expand(*batch, -1, -1, -1).flatten(0, -4)

    if attn_mask is not None and len(batch) > 1:
        attn_mask = attn_mask.expand(*batch, heads, q.shape[-2], k.shape[-2]).flatten(0, -4)
    q, k, v = with_heads(q, heads), with_heads(k, key_heads), with_heads(v, key_heads)
    y: Tensor = Attention.apply(q, k, v, attn_mask, is_causal, scale_of(query, scale))
    return y.reshape((*batch, *y.shape[1:])[-rank:])


REPLACEMENTS[torch.nn.functional.scaled_dot_product_attention] = scaled_dot_product_attention


# Within nn.MultiheadAttention the call is out of sight, and only the kernel that PyTorch chose shows.
@decomposition("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    if dropout_p != 0 or is_causal and attn_mask is not None:
        return NotImplemented
    # Only the backward pass below could read the second output, and it does not.
    return attend(q, k, v, attn_mask, is_causal, scale_of(q, scale)), q.new_empty(q.shape[:3], dtype=torch.float32)


@decomposition("_scaled_dot_product_flash_attention_for_cpu_backward")
def flash_attention_backward(
    gradient: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    y: Tensor,
    log_sums: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    return gradients(gradient, q, k, v, y, attn_mask, is_causal, scale_of(q, scale))[:3]
