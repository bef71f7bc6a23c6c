"""ONNX Runtime's own operators for transformers, which are the way to DirectML's attention operators."""

from functools import partial

import numpy as np
from builder import MICROSOFT, Builder, Network

BATCH, LENGTH, HEADS, HEAD_SIZE, PAST = 2, 5, 4, 8, 3
WIDTH = HEADS * HEAD_SIZE


def key_mask(b: Builder, kind: str, keys: int) -> str:
    """Each of ONNX Runtime's ways to say which keys count. Every query keeps at least one."""
    make = {
        "lengths": lambda: b.integers(np.int32, BATCH, within=(1, keys)),
        "ends_and_starts": lambda: np.array([keys, keys - 1, 1, 0], np.int32),
        "per_key": lambda: b.integers(np.int32, BATCH, keys, within=(0, 1)) | (np.arange(keys) == 0),
        "per_query": lambda: b.integers(np.int32, BATCH, LENGTH, keys, within=(0, 1)) | (np.arange(keys) == 0),
    }
    return b.input(make[kind]) if kind else ""


def multi_head_attention(b: Builder, mask: str = "", past: int = 0, keys: int = 7, biases: bool = False) -> list[str]:
    value_width = WIDTH if past else 2 * WIDTH
    inputs = [b.normal_input(BATCH, *shape) for shape in [(LENGTH, WIDTH), (keys, WIDTH), (keys, value_width)]]
    inputs.append(b.weight(2 * WIDTH + value_width, scale=1) if biases else "")
    inputs.append(key_mask(b, mask, past + keys))
    inputs.append(b.normal_input(BATCH, HEADS, LENGTH, past + keys) if biases else "")
    inputs += [b.normal_input(BATCH, HEADS, past, HEAD_SIZE) for _ in range(2 if past else 0)]
    return b.node_with_outputs(3 if past else 1, "MultiHeadAttention", *inputs, num_heads=HEADS, domain=MICROSOFT)


def cross_attention_with_cached_keys(b: Builder) -> list[str]:
    query = b.normal_input(BATCH, LENGTH, WIDTH)
    key, value = (b.normal_input(BATCH, HEADS, 7, HEAD_SIZE) for _ in range(2))
    return [b.node("MultiHeadAttention", query, key, value, num_heads=HEADS, scale=0.2, domain=MICROSOFT)]


def attention(b: Builder, mask: str = "", value_width: int = WIDTH, bias: bool = False) -> list[str]:
    sizes = [WIDTH, WIDTH, value_width]
    inputs = [b.normal_input(BATCH, LENGTH, WIDTH), b.weight(WIDTH, sum(sizes), scale=0.2), b.weight(sum(sizes))]
    inputs += [key_mask(b, mask, LENGTH), "", b.normal_input(BATCH, HEADS, LENGTH, LENGTH) if bias else ""]
    return [b.node("Attention", *inputs, num_heads=HEADS, qkv_hidden_sizes=sizes, domain=MICROSOFT)]


def quantized_attention(b: Builder, mask: str = "", past: bool = False, unidirectional: int = 0) -> list[str]:
    inputs = [b.input(lambda: b.integers(np.uint8, BATCH, LENGTH, WIDTH))]
    inputs += [b.constant(b.integers(np.uint8, WIDTH, 3 * WIDTH)), b.weight(3 * WIDTH)]
    inputs += [b.constant([0.01], b.dtype), b.constant([0.004], b.dtype), key_mask(b, mask, LENGTH)]
    inputs += [b.constant([125], np.uint8), b.constant([130], np.uint8)]
    inputs += [b.normal_input(2, BATCH, HEADS, PAST, HEAD_SIZE)] if past else []
    attributes = {"num_heads": HEADS, "unidirectional": unidirectional, "domain": MICROSOFT}
    return b.node_with_outputs(2 if past else 1, "QAttention", *inputs, **attributes)


def group_query_attention(b: Builder, length: int, past: int) -> list[str]:
    """The caches have room for every key, since the DirectML provider updates them in place."""
    groups, total = 2, past + length
    inputs = [b.normal_input(BATCH, length, heads * HEAD_SIZE) for heads in [HEADS, groups, groups]]
    # An operator in between makes each cache a tensor that ONNX Runtime may overwrite.
    inputs += [b.node("Neg", b.normal_input(BATCH, groups, total, HEAD_SIZE)) for _ in range(2)]
    inputs += [b.input(lambda: np.full(BATCH, total - 1, np.int32)), b.constant([total], np.int32)]
    outputs = b.node_with_outputs(
        3, "GroupQueryAttention", *inputs, num_heads=HEADS, kv_num_heads=groups, domain=MICROSOFT
    )
    return [b.node("Neg", output) for output in outputs]


def rotary_embedding(b: Builder, interleaved: int) -> list[str]:
    positions = b.input(lambda: b.integers(np.int64, BATCH, LENGTH, within=(0, 15)))
    tables = [b.weight(16, HEAD_SIZE // 2, scale=1) for _ in range(2)]
    x = b.normal_input(BATCH, LENGTH, WIDTH)
    return [b.node("RotaryEmbedding", x, positions, *tables, interleaved=interleaved, domain=MICROSOFT)]


def skip_normalization(b: Builder, operator: str, parameters: int) -> list[str]:
    inputs = [b.normal_input(BATCH, LENGTH, WIDTH) for _ in range(2)]
    return [b.node(operator, *inputs, *(b.weight(WIDTH, scale=1) for _ in range(parameters)), domain=MICROSOFT)]


def embed_and_normalize(b: Builder) -> list[str]:
    ids = [b.input(lambda: b.integers(np.int32, BATCH, LENGTH, within=(0, 9))) for _ in range(2)]
    tables = [b.weight(10, WIDTH, scale=1) for _ in range(3)]
    mask = b.input(lambda: (np.arange(LENGTH) < [[LENGTH], [3]]).astype(np.int32))
    inputs = [*ids, *tables, b.weight(WIDTH, mean=1), b.weight(WIDTH), mask]
    return b.node_with_outputs(2, "EmbedLayerNormalization", *inputs, domain=MICROSOFT)


def gelus(b: Builder) -> list[str]:
    x, bias = b.normal_input(BATCH, LENGTH, WIDTH), b.weight(WIDTH, scale=1)
    plain = [b.node(operator, x, domain=MICROSOFT) for operator in ["Gelu", "QuickGelu"]]
    return [*plain, b.node("BiasGelu", x, bias, domain=MICROSOFT)]


def fused_matmul(b: Builder) -> list[str]:
    left, right = b.normal_input(3, 2, 5, 4), b.normal_input(6, 5)
    return [b.node("FusedMatMul", left, right, transA=1, transB=1, alpha=0.5, domain=MICROSOFT)]


NETWORKS: dict[str, Network] = {
    "multi_head_attention": multi_head_attention,
    "multi_head_attention_biases": partial(multi_head_attention, biases=True),
    "multi_head_attention_past": partial(multi_head_attention, past=PAST, keys=LENGTH, biases=True),
    "multi_head_attention_past_mask": partial(multi_head_attention, past=PAST, keys=LENGTH, mask="per_query"),
    "multi_head_attention_cached_keys": cross_attention_with_cached_keys,
    **{
        f"multi_head_attention_mask_{mask}": partial(multi_head_attention, mask=mask)
        for mask in ["lengths", "per_key", "per_query"]
    },
    "attention": attention,
    "attention_wide_values": partial(attention, value_width=2 * WIDTH, bias=True),
    **{f"attention_mask_{mask}": partial(attention, mask=mask) for mask in ["lengths", "ends_and_starts", "per_key"]},
    "quantized_attention": partial(quantized_attention, mask="lengths"),
    "quantized_attention_causal": partial(quantized_attention, unidirectional=1),
    "quantized_attention_past": partial(quantized_attention, past=True, unidirectional=1),
    "group_query_attention_prompt": partial(group_query_attention, length=LENGTH, past=0),
    "rotary_embedding": partial(rotary_embedding, interleaved=0),
    "rotary_embedding_interleaved": partial(rotary_embedding, interleaved=1),
    "skip_layer_normalization": partial(skip_normalization, operator="SkipLayerNormalization", parameters=3),
    "skip_rms_normalization": partial(skip_normalization, operator="SkipSimplifiedLayerNormalization", parameters=1),
    "embed_layer_normalization": embed_and_normalize,
    "gelus": gelus,
    "fused_matmul": fused_matmul,
}
# In a fused graph the caches would be intermediates, which hold nothing from before.
UNFUSED_NETWORKS: dict[str, Network] = {
    "group_query_attention_token": partial(group_query_attention, length=1, past=PAST)
}
