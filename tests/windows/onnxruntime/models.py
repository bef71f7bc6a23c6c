"""Whole networks with seeded weights, scaled so that values keep their size from layer to layer."""

from functools import partial

import numpy as np
from builder import Builder, compare_with_cpu
from outcome import Test
from runner import FUSED, THROUGH_DXCORE, UNFUSED


def convolution(b: Builder, x: str, inputs: int, outputs: int, size: int, stride: int = 1, group: int = 1) -> str:
    """A convolution and its batch normalization."""
    shape = (outputs, inputs // group, size, size)
    filters = b.weight(*shape, scale=np.sqrt(1.5 / np.prod(shape[1:])))
    x = b.node("Conv", x, filters, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
    scale, variance = b.weight(outputs, mean=1), b.weight(outputs, mean=1)
    return b.node("BatchNormalization", x, scale, b.weight(outputs), b.weight(outputs), variance)


def dense(b: Builder, x: str, inputs: int, outputs: int) -> str:
    return b.node("Add", b.node("MatMul", x, b.weight(inputs, outputs, scale=inputs**-0.5)), b.weight(outputs))


def classifier(b: Builder, x: str, channels: int) -> str:
    features = b.node("Flatten", b.node("GlobalAveragePool", x))
    return b.node("Gemm", features, b.weight(1000, channels, scale=channels**-0.5), b.weight(1000), transB=1)


def resnet18(b: Builder) -> list[str]:
    x = b.node("Relu", convolution(b, b.normal_input(1, 3, 224, 224), 3, 64, 7, stride=2))
    x = b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width in [64, 64, 128, 128, 256, 256, 512, 512]:
        stride = width // channels
        y = convolution(b, b.node("Relu", convolution(b, x, channels, width, 3, stride)), width, width, 3)
        shortcut = x if stride == 1 else convolution(b, x, channels, width, 1, stride)
        x, channels = b.node("Relu", b.node("Add", y, shortcut)), width
    return [classifier(b, x, channels), x]


def mobilenet_v2(b: Builder) -> list[str]:
    def relu6(x: str) -> str:
        return b.node("Clip", x, b.constant(0, b.dtype), b.constant(6, b.dtype))

    x, channels = relu6(convolution(b, b.normal_input(1, 3, 224, 224), 3, 32, 3, stride=2)), 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, width, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            hidden = channels * expansion
            y = x if expansion == 1 else relu6(convolution(b, x, channels, hidden, 1))
            y = convolution(b, relu6(convolution(b, y, hidden, hidden, 3, stride, group=hidden)), hidden, width, 1)
            x, channels = b.node("Add", x, y) if (stride, channels) == (1, width) else y, width
    x = relu6(convolution(b, x, channels, 1280, 1))
    return [classifier(b, x, 1280), x]


def embedding(b: Builder, shape: tuple[int, int], width: int) -> str:
    tokens = b.input(lambda: b.integers(np.int64, *shape, within=(0, 999)))
    return b.node("Gather", b.weight(1000, width, scale=1), tokens)


def bert(b: Builder) -> list[str]:
    """Four encoder layers over two sentences, of which the second is padded."""
    batch, length, width, heads = 2, 64, 256, 4
    # From opset 20, ONNX Runtime fuses the formula below into ONNX's Gelu, which the DirectML provider lacks.
    b.opset = 17

    def normalize(x: str) -> str:
        return b.node("LayerNormalization", x, b.weight(width, mean=1), b.weight(width))

    def gelu(x: str) -> str:
        erf = b.node("Erf", b.node("Div", x, b.constant(np.sqrt(2), b.dtype)))
        return b.node("Mul", b.node("Mul", x, b.node("Add", erf, b.constant(1, b.dtype))), b.constant(0.5, b.dtype))

    def project_heads(x: str, order: list[int]) -> str:
        split = b.node("Reshape", dense(b, x, width, width), b.constant([batch, length, heads, -1]))
        return b.node("Transpose", split, perm=order)

    def attention(x: str, bias: str) -> str:
        scores = b.node("MatMul", project_heads(x, [0, 2, 1, 3]), project_heads(x, [0, 2, 3, 1]))
        scores = b.node("Add", b.node("Div", scores, b.constant(np.sqrt(width // heads), b.dtype)), bias)
        context = b.node("MatMul", b.node("Softmax", scores), project_heads(x, [0, 2, 1, 3]))
        joined = b.node("Reshape", b.node("Transpose", context, perm=[0, 2, 1, 3]), b.constant([batch, length, width]))
        return dense(b, joined, width, width)

    x = normalize(b.node("Add", embedding(b, (batch, length), width), b.weight(length, width)))
    mask = b.input(lambda: (np.arange(length) < [[length], [b.random.integers(8, length)]]).reshape(batch, 1, 1, -1))
    bias = b.node("Where", mask, b.constant(0, b.dtype), b.constant(-10000, b.dtype))
    for _ in range(4):
        x = normalize(b.node("Add", x, attention(x, bias)))
        x = normalize(b.node("Add", x, dense(b, gelu(dense(b, x, width, 4 * width)), 4 * width, width)))
    return [x, b.node("Tanh", dense(b, b.node("Gather", x, b.constant(0), axis=1), width, width))]


def gru(b: Builder) -> list[str]:
    """A tagger of two bidirectional layers."""
    length, batch, hidden = 32, 4, 128
    x = embedding(b, (length, batch), 2 * hidden)
    for _ in range(2):
        weights = [b.weight(2, 3 * hidden, size, scale=size**-0.5) for size in [2 * hidden, hidden]]
        attributes = {"hidden_size": hidden, "direction": "bidirectional", "linear_before_reset": 1}
        x, state = b.node_with_outputs(2, "GRU", x, *weights, b.weight(2, 6 * hidden), **attributes)
        x = b.node("Reshape", b.node("Transpose", x, perm=[0, 2, 1, 3]), b.constant([length, batch, -1]))
    return [b.node("LogSoftmax", dense(b, x, 2 * hidden, 20)), state]


def tests() -> dict[str, Test]:
    return {
        f"{network.__name__}/{dtype}/{mode}": partial(compare_with_cpu, network, dtype, provider)
        for network in [resnet18, mobilenet_v2, bert, gru]
        for dtype in ["float32", "float16"]
        for mode, provider in [("fused", FUSED), ("unfused", UNFUSED)]
    } | {"gru/float32/dxcore": partial(compare_with_cpu, gru, "float32", THROUGH_DXCORE)}
