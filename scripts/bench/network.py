"""Builds a model twice over, layer by layer: as a dmlref graph with owned weights, and as an ONNX model."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

TYPES = {"float32": "FLOAT32", "int32": "INT32", "uint8": "UINT4"}
BLOCK = 32


@dataclass
class Value:
    """`edge` is its name in the graph, and `name` in the ONNX model."""

    edge: str
    name: str
    sizes: list[int]
    type: str = "FLOAT32"
    owned: bool = False
    strides: list[int] | None = None

    def seen_as(self, sizes: list[int], strides: list[int] | None = None) -> "Value":
        return Value(self.edge, self.name, sizes, self.type, self.owned, strides)

    def desc(self) -> dict[str, Any]:
        optional = {"Strides": self.strides, "Flags": self.owned and "OWNED_BY_DML"}
        return {"DataType": self.type, "Sizes": self.sizes} | {key: value for key, value in optional.items() if value}


def fused(activation: str) -> dict[str, Any]:
    if activation == "Clip":
        return {"FusedActivation": {"Type": "ELEMENT_WISE_CLIP", "Min": 0, "Max": 6}}
    return {"FusedActivation": {"Type": f"ACTIVATION_{activation.upper()}"}} if activation else {}


class Network:
    """Images are [1, C, H, W] and sequences [1, tokens, width]. Activations are fused, as DirectML's clients do."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.random = np.random.default_rng(0)
        self.files: dict[str, dict[str, str]] = {}
        self.nodes: list[dict[str, Any]] = []
        self.outputs: dict[str, str] = {}
        self.feeds: dict[str, np.ndarray] = {}
        self.initializers: list[onnx.TensorProto] = []
        self.onnx_nodes: list[onnx.NodeProto] = []

    def case(self, name: str, result: Value) -> dict[str, Any]:
        graph = {"inputs": list(self.files), "nodes": self.nodes, "outputs": {"y": result.edge} | self.outputs}
        return {"name": name, "graph": graph, "inputs": self.files}

    def onnx_model(self, result: Value) -> bytes:
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape) for name, x in self.feeds.items()
        ]
        output = helper.make_tensor_value_info(result.name, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.onnx_nodes, "model", inputs, [output], self.initializers)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    # One side at a time

    def graph_input(self, values: np.ndarray, owned: bool = True) -> Value:
        name = f"x{len(self.files)}"
        np.save(self.folder / f"{name}.npy", values)
        self.files[name] = {"sourcePath": f"{name}.npy"}
        return Value(name, name, list(values.shape), TYPES[values.dtype.name], owned)

    def dml(self, operator: str, sizes: list[int], **fields: Any) -> Value:
        name = f"n{len(self.nodes)}"
        tensors = {f"{key}Tensor": value for key, value in fields.items() if isinstance(value, Value)}
        desc = {key: value for key, value in fields.items() if not isinstance(value, Value)}
        desc |= {key: value.desc() for key, value in tensors.items()}
        desc["OutputTensor"] = {"DataType": "FLOAT32", "Sizes": sizes}
        edges = {key: value.edge for key, value in tensors.items()}
        self.nodes.append({"name": name, "type": operator, "desc": desc, "inputs": edges})
        return Value(f"{name}.OutputTensor", "", sizes)

    def constant(self, values: np.ndarray) -> str:
        self.initializers.append(onnx.numpy_helper.from_array(values, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def onnx(self, operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        name = f"t{len(self.onnx_nodes)}"
        names = [name, *(f"{name}_{index}" for index in range(1, outputs))]
        self.onnx_nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return name

    def onnx_activation(self, name: str, activation: str) -> str:
        limits = [self.constant(np.array(limit, np.float32)) for limit in (0, 6) if activation == "Clip"]
        return self.onnx(activation, name, *limits) if activation else name

    # Both sides

    def uniform(self, sizes: list[int], reach: float, centre: float = 0) -> np.ndarray:
        return (self.random.random(sizes, np.float32) * 2 - 1) * np.float32(reach) + np.float32(centre)

    def input(self, sizes: list[int]) -> Value:
        values = self.uniform(sizes, 1)
        x = self.graph_input(values, owned=False)
        self.feeds[x.name] = values
        return x

    def weight(self, sizes: list[int], reach: float, centre: float = 0) -> Value:
        values = self.uniform(sizes, reach, centre)
        return named(self.graph_input(values), self.constant(values))

    def reshape(self, x: Value, sizes: list[int]) -> Value:
        return named(x.seen_as(sizes), self.onnx("Reshape", x.name, self.constant(np.array(sizes))))

    def transpose(self, x: Value) -> Value:
        _, rows, columns = x.sizes
        y = self.dml("ELEMENT_WISE_IDENTITY", [1, columns, rows], Input=x.seen_as([1, columns, rows], [0, 1, columns]))
        return named(y, self.onnx("Transpose", x.name, perm=[0, 2, 1]))

    def add(self, a: Value, b: Value, activation: str = "") -> Value:
        y = self.dml("ELEMENT_WISE_ADD1" if activation else "ELEMENT_WISE_ADD", a.sizes, A=a, B=b, **fused(activation))
        return named(y, self.onnx_activation(self.onnx("Add", a.name, b.name), activation))

    def multiply(self, a: Value, b: Value) -> Value:
        return named(self.dml("ELEMENT_WISE_MULTIPLY", a.sizes, A=a, B=b), self.onnx("Mul", a.name, b.name))

    def swish(self, x: Value) -> Value:
        y = self.dml("ACTIVATION_SWISH", x.sizes, Input=x, SigmoidInputScale=1)
        return named(y, self.onnx("Mul", x.name, self.onnx("Sigmoid", x.name)))

    def convolution(
        self, x: Value, outputs: int, size: int, stride: int = 1, groups: int = 1, activation: str = ""
    ) -> Value:
        _, inputs, height, width = x.sizes
        w = self.weight([outputs, inputs // groups, size, size], (3 * groups / inputs) ** 0.5 / size)
        bias = self.weight([outputs], 0.1)
        padding = [size // 2] * 2
        y = self.dml(
            "CONVOLUTION",
            [1, outputs, height // stride, width // stride],
            **{"Input": x, "Filter": w, "Bias": bias.seen_as([1, outputs, 1, 1]), "GroupCount": groups},
            **{"Mode": "CROSS_CORRELATION", "Direction": "FORWARD", "Strides": [stride] * 2, "Dilations": [1, 1]},
            **{"StartPadding": padding, "EndPadding": padding, "OutputPadding": [0, 0], **fused(activation)},
        )
        name = self.onnx("Conv", x.name, w.name, bias.name, strides=[stride] * 2, pads=padding * 2, group=groups)
        return named(y, self.onnx_activation(name, activation))

    def max_pool(self, x: Value) -> Value:
        window = {"Strides": [2, 2], "WindowSize": [3, 3], "StartPadding": [1, 1], "EndPadding": [1, 1]}
        y = self.dml("MAX_POOLING", [*x.sizes[:2], x.sizes[2] // 2, x.sizes[3] // 2], Input=x, **window)
        return named(y, self.onnx("MaxPool", x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))

    def global_average(self, x: Value) -> Value:
        y = self.dml("REDUCE", [*x.sizes[:2], 1, 1], Function="AVERAGE", Input=x, Axes=[2, 3])
        return self.reshape(named(y, self.onnx("GlobalAveragePool", x.name)), [1, 1, x.sizes[1]])

    def linear(self, x: Value, outputs: int, activation: str = "") -> Value:
        _, rows, depth = x.sizes
        w, bias = self.weight([depth, outputs], (3 / depth) ** 0.5), self.weight([outputs], 0.1)
        y = self.dml(
            "GEMM",
            [1, rows, outputs],
            **{"A": x, "B": w.seen_as([1, depth, outputs]), "C": bias.seen_as([1, rows, outputs], [0, 0, 1])},
            **{"TransA": "NONE", "TransB": "NONE", "Alpha": 1, "Beta": 1, **fused(activation)},
        )
        return named(
            y, self.onnx_activation(self.onnx("Add", self.onnx("MatMul", x.name, w.name), bias.name), activation)
        )

    def four_bit_linear(self, x: Value, outputs: int) -> Value:
        """MatMulNBits, as ONNX Runtime's DirectML provider writes it: DEQUANTIZE, then GEMM."""
        _, rows, depth = x.sizes
        q = self.random.integers(1, 16, [1, outputs, depth], np.uint8)
        scales = self.weight([outputs * depth // BLOCK], 0.1 * depth**-0.5, 0.2 * depth**-0.5)
        w = self.dml("DEQUANTIZE", [1, outputs, depth], Input=self.graph_input(q), QuantizationType="SCALE")
        self.nodes[-1]["desc"]["QuantizationTensors"] = [scales.seen_as([1, outputs, depth // BLOCK]).desc()]
        self.nodes[-1]["inputs"]["QuantizationTensors"] = [scales.edge]
        y = self.dml("GEMM", [1, rows, outputs], A=x, B=w, TransA="NONE", TransB="TRANSPOSE", Alpha=1, Beta=0)
        pairs = self.constant((q[..., ::2] | q[..., 1::2] << 4).reshape(outputs, -1, BLOCK // 2))
        sizes = {"K": depth, "N": outputs, "bits": 4, "block_size": BLOCK}
        return named(y, self.onnx("MatMulNBits", x.name, pairs, scales.name, domain="com.microsoft", **sizes))

    def normalized(self, x: Value, axes: list[int], **fields: Any) -> Value:
        options = {"Axes": axes, "UseMean": "Bias" in fields, "UseVariance": True, "Epsilon": 1e-5}
        return self.dml("MEAN_VARIANCE_NORMALIZATION2", x.sizes, Input=x, **fields, **options)

    def layer_norm(self, x: Value) -> Value:
        scale, bias, row = self.weight(x.sizes[2:], 0.1, 1), self.weight(x.sizes[2:], 0.1), [1, 1, x.sizes[2]]
        y = self.normalized(x, [2], Scale=scale.seen_as(row), Bias=bias.seen_as(row))
        return named(y, self.onnx("LayerNormalization", x.name, scale.name, bias.name))

    def rms_norm(self, x: Value) -> Value:
        scale = self.weight(x.sizes[2:], 0.1, 1)
        y = self.normalized(x, [2], Scale=scale.seen_as([1, 1, x.sizes[2]]))
        return named(y, self.onnx("SimplifiedLayerNormalization", x.name, scale.name))

    def group_norm(self, x: Value) -> Value:
        """For ONNX, as PyTorch exports it."""
        channels = x.sizes[1]
        scale, bias = self.weight([channels, 1, 1], 0.1, 1), self.weight([channels, 1, 1], 0.1)
        groups = [1, 32, channels // 32]
        parameters = {"Scale": scale.seen_as([*groups, 1]), "Bias": bias.seen_as([*groups, 1])}
        y = self.normalized(x.seen_as([*groups, prod(x.sizes[2:])]), [2, 3], **parameters)
        neutral = [self.constant(np.full(32, value, np.float32)) for value in (1, 0)]
        flat = self.onnx("InstanceNormalization", self.reshape(x, [1, 32, -1]).name, *neutral)
        y = self.reshape(named(y, flat), x.sizes)
        return named(y, self.onnx("Add", self.onnx("Mul", y.name, scale.name), bias.name))

    def attention(self, q: Value, k: Value, v: Value, heads: int) -> Value:
        options = {
            "Scale": (q.sizes[2] / heads) ** -0.5,
            "MaskFilterValue": -1e4,
            "HeadCount": heads,
            "MaskType": "NONE",
        }
        y = self.dml("MULTIHEAD_ATTENTION", q.sizes, Query=q, Key=k, Value=v, **options)
        return named(
            y, self.onnx("MultiHeadAttention", q.name, k.name, v.name, domain="com.microsoft", num_heads=heads)
        )

    def rotary(self, x: Value, size: int, past: int) -> Value:
        _, tokens, width = x.sizes
        half = size // 2
        angles = np.arange(past + tokens, dtype=np.float32)[:, None] * 1e4 ** -(
            np.arange(half, dtype=np.float32) / half
        )
        cos, sin = np.cos(angles), np.sin(angles)
        sizes = [tokens, width // size, 2, half]
        window = {"InputWindowOffsets": [0] * 4, "InputWindowSizes": sizes, "InputWindowStrides": [1, 1, -1, 1]}
        swapped = self.dml("SLICE1", sizes, Input=x.seen_as(sizes), **window)
        terms = [
            self.dml(
                "ELEMENT_WISE_MULTIPLY", sizes, A=a, B=self.graph_input(b[past:]).seen_as(sizes, [size, 0, half, 1])
            )
            for a, b in ((x.seen_as(sizes), np.hstack([cos, cos])), (swapped, np.hstack([-sin, sin])))
        ]
        y = self.dml("ELEMENT_WISE_ADD", sizes, A=terms[0], B=terms[1])
        tables = [self.constant(table) for table in (np.arange(past, past + tokens)[None], cos, sin)]
        return named(y.seen_as(x.sizes), self.onnx("RotaryEmbedding", x.name, *tables, domain="com.microsoft"))

    def causal_attention(self, q: Value, k: Value, v: Value, size: int, past: int) -> Value:
        heads, key_heads, total = q.sizes[2] // size, k.sizes[2] // size, past + q.sizes[1]
        earlier = {f"Past{name}": self.input([1, key_heads, past, size]) for name in ("Key", "Value") if past}
        y = self.dml(
            "MULTIHEAD_ATTENTION1",
            q.sizes,
            **{"Query": q, "Key": k, "Value": v, **earlier},
            PastSequenceLengths=self.graph_input(np.array([past], np.int32), owned=False),
            **{"Scale": size**-0.5, "MaskFilterValue": -1e4, "MaskType": "NONE"},
            **{"QueryHeadCount": heads, "KeyValueHeadCount": key_heads},
        )
        node = self.nodes[-1]
        for field in ("OutputPresentKeyTensor", "OutputPresentValueTensor"):
            node["desc"][field] = {"DataType": "FLOAT32", "Sizes": [1, key_heads, total, size]}
            self.outputs[f"cache{len(self.outputs)}"] = f"{node['name']}.{field}"
        lengths = [self.constant(np.array(length, np.int32)) for length in ([total - 1], total)]
        inputs = [q.name, k.name, v.name, *([x.name for x in earlier.values()] or ["", ""]), *lengths]
        counts = {"num_heads": heads, "kv_num_heads": key_heads}
        return named(y, self.onnx("GroupQueryAttention", *inputs, outputs=3, domain="com.microsoft", **counts))


def named(value: Value, onnx_name: str) -> Value:
    value.name = onnx_name
    return value
