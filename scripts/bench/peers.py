"""The benchmark's workloads as PyTorch functions and ONNX nodes. Only the forms that data/bench/ uses are mapped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch.nn import functional

Desc = dict[str, Any]


@dataclass
class Peer:
    """`shapes` are the inputs', and both forms take them in that order."""

    shapes: list[list[int]]
    in_torch: Callable[..., Any]
    onnx_type: str
    attributes: dict[str, Any] = field(default_factory=dict)
    flops: int = 0
    # How many of the inputs, from the first, are not constants of the model.
    variables: int = 1


def sizes(desc: Desc, *names: str) -> list[list[int]]:
    return [desc[f"{name}Tensor"]["Sizes"] for name in names]


def gemm(d: Desc) -> Peer:
    a, b = sizes(d, "A", "B")
    return Peer([a, b], torch.matmul, "MatMul", flops=2 * prod(a) * b[1])


def convolution(d: Desc) -> Peer:
    x, w, y = sizes(d, "Input", "Filter", "Output")
    return Peer(
        [x, w],
        lambda x, w: functional.conv2d(x, w, None, d["Strides"], d["StartPadding"], d["Dilations"], d["GroupCount"]),
        "Conv",
        {"strides": d["Strides"], "pads": d["StartPadding"] + d["EndPadding"], "group": d["GroupCount"]},
        flops=2 * prod(y) * prod(w[1:]),
    )


def gru(d: Desc) -> Peer:
    x, w, r = (shape[1:] for shape in sizes(d, "Input", "Weight", "Recurrence"))
    state = torch.zeros(1, x[1], r[2], dtype=torch.float64)
    return Peer(
        [x, w, r],
        lambda x, w, r: torch.gru(x, state, [w[0], r[0]], False, 1, 0.0, False, False, False),
        "GRU",
        {"hidden_size": r[2], "linear_before_reset": 1},
        flops=2 * x[0] * x[1] * (prod(w) + prod(r)),
    )


def attention(d: Desc) -> Peer:
    def in_torch(*qkv: torch.Tensor) -> torch.Tensor:
        q, k, v = (x.unflatten(2, (d["HeadCount"], -1)).transpose(1, 2) for x in qkv)
        return functional.scaled_dot_product_attention(q, k, v, scale=d["Scale"]).transpose(1, 2).flatten(2)

    shapes = sizes(d, "Query", "Key", "Value")
    attributes = {"num_heads": d["HeadCount"], "scale": d["Scale"], "domain": "com.microsoft"}
    return Peer(shapes, in_torch, "MultiHeadAttention", attributes, 4 * prod(shapes[0]) * shapes[1][1], variables=3)


def batch_norm(d: Desc) -> Peer:
    [x] = sizes(d, "Input")
    return Peer(
        [x, *[[x[1]]] * 4],
        lambda x, scale, bias, mean, variance: functional.batch_norm(x, mean, variance, scale, bias),
        "BatchNormalization",
    )


def layer_norm(d: Desc) -> Peer:
    [x] = sizes(d, "Input")
    return Peer([x, x[1:]], lambda x, scale: functional.layer_norm(x, scale.shape, scale), "LayerNormalization")


def max_pool(d: Desc) -> Peer:
    return Peer(
        sizes(d, "Input"),
        lambda x: functional.max_pool2d(x, d["WindowSize"], d["Strides"], d["StartPadding"]),
        "MaxPool",
        {"kernel_shape": d["WindowSize"], "strides": d["Strides"], "pads": d["StartPadding"] + d["EndPadding"]},
    )


PEERS: dict[str, Callable[[Desc], Peer]] = {
    "GEMM": gemm,
    "CONVOLUTION": convolution,
    "GRU": gru,
    "MULTIHEAD_ATTENTION": attention,
    "BATCH_NORMALIZATION": batch_norm,
    "MEAN_VARIANCE_NORMALIZATION1": layer_norm,
    "MAX_POOLING": max_pool,
    "ACTIVATION_SOFTMAX1": lambda d: Peer(sizes(d, "Input"), lambda x: x.softmax(-1), "Softmax"),
    "ACTIVATION_GELU": lambda d: Peer(sizes(d, "Input"), functional.gelu, "Gelu"),
    "ELEMENT_WISE_ADD": lambda d: Peer([sizes(d, "A")[0], sizes(d, "B")[0][1:]], torch.add, "Add", variables=2),
    "REDUCE": lambda d: Peer(sizes(d, "Input"), lambda x: x.mean((2, 3), keepdim=True), "GlobalAveragePool"),
    "ELEMENT_WISE_IDENTITY": lambda d: Peer([sizes(d, "Input")[0][::-1]], lambda x: x.T.contiguous(), "Transpose"),
}


def random_inputs(peer: Peer) -> list[np.ndarray]:
    """As `dmlref bench` makes them."""
    random = np.random.default_rng(0)
    return [random.uniform(1 / 16, 1, shape).astype(np.float32) for shape in peer.shapes]


def torch_call(peer: Peer) -> Callable[[], Any]:
    inputs = [torch.from_numpy(values).double() for values in random_inputs(peer)]
    return lambda: peer.in_torch(*inputs)


def onnxruntime_call(peer: Peer, threads: int) -> Callable[[], Any]:
    """With all graph optimizations, constant weights, and inputs and output bound beforehand."""
    helper = onnx.helper
    inputs = {f"x{index}": values for index, values in enumerate(random_inputs(peer))}
    variables = list(inputs)[: peer.variables]
    graph = helper.make_graph(
        [helper.make_node(peer.onnx_type, list(inputs), ["y"], **peer.attributes)],
        "workload",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, inputs[name].shape) for name in variables],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(values, name) for name, values in inputs.items() if name not in variables],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    [output] = session.run(None, {name: inputs[name] for name in variables})
    binding = session.io_binding()
    for name in variables:
        binding.bind_cpu_input(name, inputs[name])
    binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_shape_and_type(output.shape, np.float32))
    return lambda: session.run_with_iobinding(binding)
