"""Small models with the structure of real ones, and backends with a fault in one node."""

import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dmlref.onnx import OnnxRuntime

MICROSOFT = {"domain": "com.microsoft"}


class Builder:
    """`b.node("Relu", "relu", x)` adds a node named relu, and returns the name of its output."""

    def __init__(self, dtype=np.float32, opset=21):
        self.dtype, self.opset, self.random = np.dtype(dtype), opset, np.random.default_rng(1)
        self.nodes, self.weights, self.inputs, self.feeds = [], [], [], {}

    def normal(self, *shape, scale=1.0, mean=0.0):
        return (mean + scale * self.random.standard_normal(shape, np.float32)).astype(self.dtype)

    def feed(self, name, array, shape=None):
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape or array.shape))
        self.feeds[name] = array
        return name

    def weight(self, array):
        if isinstance(array, str):
            return array
        array = np.asarray(array, self.dtype if isinstance(array, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"weight.{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, op_type, name, *inputs, outputs=None, **attributes):
        names = outputs or [f"{name}.out"]
        self.nodes.append(helper.make_node(op_type, list(map(self.weight, inputs)), names, name, **attributes))
        return names if outputs else names[0]

    def model(self, *outputs, functions=()):
        described = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, described, self.weights)
        opsets = [helper.make_opsetid(*pair) for pair in (("", self.opset), ("com.microsoft", 1), ("local", 1))]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions), self.feeds


def cnn(dtype=np.float32, width=8, size=16):
    b = Builder(dtype)

    def convolution(name, x, channels, out, kernel, **attributes):
        weights = b.normal(out, channels, kernel, kernel, scale=(channels * kernel**2) ** -0.5)
        x = b.node("Conv", f"{name}/conv", x, weights, pads=[kernel // 2] * 4, **attributes)
        statistics = [b.normal(out, scale=0.1, mean=mean) for mean in (1, 0, 0, 1)]
        return b.node("BatchNormalization", f"{name}/norm", x, *statistics)

    x = b.feed("image", b.normal(2, 3, size, size), ["batch", 3, "height", "width"])
    x = b.node("Relu", "stem/relu", convolution("stem", x, 3, width, 5, strides=[2, 2]))
    x = b.node("MaxPool", "pool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in ("block0", "block1"):
        y = b.node("Relu", f"{block}/a/relu", convolution(f"{block}/a", x, width, width, 3))
        y = b.node("HardSwish", f"{block}/b/swish", convolution(f"{block}/b", y, 1, width, 3, group=width))
        x = b.node("Relu", f"{block}/relu", b.node("Add", f"{block}/add", x, y))
    x = b.node("Flatten", "flatten", b.node("GlobalAveragePool", "average", x))
    x = b.node("Gemm", "classify", x, b.normal(10, width, scale=width**-0.5), b.normal(10, scale=0.1), transB=1)
    return b.model(b.node("Softmax", "softmax", x))


def encoder(dtype=np.float32, width=32, heads=4, length=8, layers=2):
    b = Builder(dtype)

    def linear(name, x, columns_in, columns):
        product = b.node("MatMul", name, x, b.normal(columns_in, columns, scale=columns_in**-0.5))
        return b.node("Add", f"{name}/bias", product, b.normal(columns, scale=0.1))

    def norm(name, x):
        return b.node("LayerNormalization", name, x, b.normal(width, scale=0.1, mean=1), b.normal(width, scale=0.1))

    ids = b.feed("input_ids", b.random.integers(0, 100, (2, length)), ["batch", "sequence"])
    mask = b.feed("attention_mask", (np.arange(length) < [[length], [length - 3]]) * 1, ["batch", "sequence"])
    leading = b.node("Shape", "shape", ids)
    positions = b.node("Range", "positions", 0, b.node("Gather", "length", leading, 1), 1)
    split, merged = (b.node("Concat", f"sizes{len(last)}", leading, last, axis=0) for last in ([heads, -1], [-1]))
    kept = b.node(
        "Cast", "kept", b.node("Unsqueeze", "mask", mask, [1, 2]), to=helper.np_dtype_to_tensor_dtype(b.dtype)
    )
    bias = b.node("Mul", "mask_bias", b.node("Sub", "masked", 1.0, kept), -10000.0)
    words = b.node("Gather", "words", b.normal(100, width, scale=0.5), ids)
    x = norm(
        "norm", b.node("Add", "embed", words, b.node("Gather", "places", b.normal(512, width, scale=0.5), positions))
    )
    for name in (f"layer{index}" for index in range(layers)):
        q, k, v = (
            b.node("Reshape", f"{name}/{part}/heads", linear(f"{name}/{part}", x, width, width), split)
            for part in "qkv"
        )
        q, k, v = (
            b.node("Transpose", f"{name}/{part}/transpose", y, perm=order)
            for part, y, order in zip("qkv", (q, k, v), ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scores = b.node("Div", f"{name}/scale", b.node("MatMul", f"{name}/scores", q, k), (width / heads) ** 0.5)
        weights = b.node("Softmax", f"{name}/softmax", b.node("Add", f"{name}/mask", scores, bias), axis=-1)
        y = b.node("Transpose", f"{name}/transpose", b.node("MatMul", f"{name}/mix", weights, v), perm=[0, 2, 1, 3])
        y = linear(f"{name}/out", b.node("Reshape", f"{name}/merge", y, merged), width, width)
        x = norm(f"{name}/norm1", b.node("Add", f"{name}/skip1", x, y))
        y = b.node("Gelu", f"{name}/gelu", linear(f"{name}/up", x, width, 4 * width))
        x = norm(f"{name}/norm2", b.node("Add", f"{name}/skip2", x, linear(f"{name}/down", y, 4 * width, width)))
    first = b.node("Gather", "first", x, 0, axis=1)
    pooled = b.node("Gemm", "pooler", first, b.normal(width, width, scale=width**-0.5), b.normal(width, scale=0.1))
    return b.model(x, b.node("Tanh", "pooled", pooled))


def four_bit_product(b, name, x, depth, columns, block=32, zero_points=False, **attributes):
    blocks = -(-depth // block)
    packed = b.random.integers(0, 256, (columns, blocks, block // 2), np.uint8)
    scales = b.normal(columns * blocks, scale=0.02 * depth**-0.5, mean=0.2 * depth**-0.5)
    zeros = [b.random.integers(0, 256, columns * -(-blocks // 2), np.uint8)] if zero_points else []
    sizes = {"K": depth, "N": columns, "bits": 4, "block_size": block}
    return b.node("MatMulNBits", name, x, packed, scales, *zeros, **sizes, **attributes, **MICROSOFT)


def decoder(dtype=np.float32, width=64, heads=4, groups=2, past=5, new=1, layers=2, words=100, **product):
    """As ONNX Runtime's model builder writes it. Even layers rotate within attention, and odd ones before it."""
    b, size, outputs = Builder(dtype), width // heads, []
    ids = b.feed("input_ids", b.random.integers(0, words, (1, new)), ["batch_size", "sequence_length"])
    mask = b.feed("attention_mask", np.ones((1, past + new), np.int64), ["batch_size", "total_sequence_length"])
    positions = b.feed("position_ids", past + np.arange(new)[None], ["batch_size", "sequence_length"])
    last = b.node("Sub", "last", b.node("ReduceSum", "count", mask, [1], keepdims=0), [1])
    total = b.node("Gather", "total", b.node("Shape", "shape", mask), 1)
    lengths = [b.node("Cast", f"{x}/int32", x, to=onnx.TensorProto.INT32) for x in (last, total)]
    angles = np.arange(past + new + 64)[:, None] * 10000.0 ** -np.linspace(0, 1, size // 2, endpoint=False)
    tables = [b.weight(function(angles).astype(dtype)) for function in (np.cos, np.sin)]

    def linear(name, x, depth, columns, **more):
        return four_bit_product(b, name, x, depth, columns, **more, **product)

    def skip_norm(name, x, y):
        gain, names = b.normal(width, scale=0.1, mean=1), [f"{name}.out", "", "", f"{name}.sum"]
        return b.node("SkipSimplifiedLayerNormalization", name, x, y, gain, outputs=names, epsilon=1e-5, **MICROSOFT)[
            ::3
        ]

    stream = b.node("Gather", "embed", b.normal(words, width, scale=0.1), ids)
    x = b.node("SimplifiedLayerNormalization", "norm", stream, b.normal(width, scale=0.1, mean=1), epsilon=1e-5)
    for index in range(layers):
        name = f"layer{index}"
        q, k, v = (
            linear(f"{name}/{p}", x, width, n * size) for p, n in zip("qkv", (heads, groups, groups), strict=True)
        )
        if index % 2:
            q, k = (b.node("RotaryEmbedding", f"{y}/rotate", y, positions, *tables, **MICROSOFT) for y in (q, k))
        shape = ["batch_size", groups, "past_sequence_length", size]
        cache = [b.feed(f"past.{index}.{part}", b.normal(1, groups, past, size), shape) for part in ("key", "value")]
        y, *present = b.node(
            "GroupQueryAttention",
            f"{name}/attention",
            *(q, k, v, *cache, *lengths, *([] if index % 2 else tables)),
            outputs=[f"{name}/attention.out", f"present.{index}.key", f"present.{index}.value"],
            num_heads=heads,
            kv_num_heads=groups,
            do_rotary=1 - index % 2,
            **MICROSOFT,
        )
        outputs += present
        x, stream = skip_norm(f"{name}/norm1", stream, linear(f"{name}/out", y, width, width, zero_points=True))
        gate, up = (linear(f"{name}/{part}", x, width, 3 * width) for part in ("gate", "up"))
        y = b.node("Mul", f"{name}/silu", gate, b.node("Sigmoid", f"{name}/sigmoid", gate))
        y = linear(f"{name}/down", b.node("Mul", f"{name}/gated", y, up), 3 * width, width)
        x, stream = skip_norm(f"{name}/norm2", stream, y)
    return b.model(linear("head", x, width, words), *outputs)


def set_attributes(node, attributes):
    kept = [attribute for attribute in node.attribute if attribute.name not in attributes]
    node.ClearField("attribute")
    node.attribute.extend([*kept, *(helper.make_attribute(*pair) for pair in attributes.items())])


def faulty(name, when=lambda model: True, **attributes):
    """ONNX Runtime, but for some attributes of one node."""
    sound = OnnxRuntime()

    def run(model, feeds):
        changed = copy.deepcopy(model)
        for node in (*changed.graph.node, *(node for function in changed.functions for node in function.node)):
            if node.name == name and when(model):
                set_attributes(node, attributes)
        return sound(changed, feeds)

    return run
