"""Workloads of pooling, resampling, products, convolutions and sequences."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from catalog import Input, Output, Workload, nhwc, workload
from elementwise import IMAGE
from structured import LAYOUTS, aten
from torch.nn import functional as f

SCALE = Input([1, 1, 1, 1])
ZERO = Input([1, 1, 1, 1], "UINT8")


def as_float(sizes: list[int], type: str, owned: bool = False) -> Input:
    """The twins of integer products are float32 products."""
    return Input(sizes, type, owned=owned, twin_type=torch.float32)


def windows(size: int, stride: int, padding: int) -> dict[str, Any]:
    return {
        "WindowSize": [size] * 2,
        "Strides": [stride] * 2,
        "StartPadding": [padding] * 2,
        "EndPadding": [padding] * 2,
    }


def pooling() -> Iterator[Workload]:
    def max_gradient(x: torch.Tensor, dy: torch.Tensor) -> torch.Tensor:
        indices = f.max_pool2d(x, 3, 2, 1, return_indices=True)[1]
        return aten.max_pool2d_with_indices_backward(dy, x, [3], [2], [1], [1], False, indices)

    def average_gradient(dy: torch.Tensor) -> Callable[[], Any]:
        x = f.interpolate(dy, scale_factor=2)
        return lambda: aten.avg_pool2d_backward(dy, x, [3], [2], [1], False, True, None)

    plain = windows(3, 2, 1)
    dilated = plain | {"Dilations": [1, 1]}
    for variant, x in LAYOUTS:
        y = x.output([8, 64, 28, 28])
        dy = Input(y.sizes, y.type, y.strides)
        yield workload("MAX_POOLING2", variant, lambda x: f.max_pool2d(x, 3, 2, 1), Input=x, Output=y, **dilated)
        average = {"Input": x, "Output": y, "IncludePadding": True, **dilated}
        yield workload("AVERAGE_POOLING1", variant, lambda x: f.avg_pool2d(x, 3, 2, 1), **average)
        gradients = {"InputGradient": dy, "OutputGradient": x.output()}
        yield workload("MAX_POOLING_GRAD", variant, max_gradient, Input=x, **gradients, **dilated)
        yield workload("AVERAGE_POOLING_GRAD", variant, average_gradient, **gradients, **plain, IncludePadding=True)
    y = Output([8, 64, 28, 28])
    both = {"Input": IMAGE, "Output": y, "OutputIndices": y.output(type="UINT32")}
    yield workload(
        "MAX_POOLING2", "with indices", lambda x: f.max_pool2d(x, 3, 2, 1, return_indices=True), **both, **dilated
    )
    halving = windows(2, 2, 0) | {"Dilations": [1, 1]}
    yield workload("LP_POOLING1", "", lambda x: f.lp_pool2d(x, 2, 2), Input=IMAGE, Output=y, **halving, P=2)
    scattered = {"Input": Input(y.sizes), "Indices": Input(y.sizes, "UINT64", below=3136), "Output": IMAGE.output()}
    yield workload("MAX_UNPOOLING", "", lambda x, i: f.max_unpool2d(x, i, 2), **scattered)
    for variant, x in (("global", Input([16, 2048, 7, 7])), ("global, NHWC", nhwc([16, 2048, 7, 7]))):
        whole = {"Input": x, "Output": Output([16, 2048, 1, 1]), "Dilations": [1, 1], "IncludePadding": False}
        yield workload("AVERAGE_POOLING1", variant, lambda x: f.adaptive_avg_pool2d(x, 1), **whole, **windows(7, 1, 0))
    yield workload(
        "QUANTIZED_LINEAR_AVERAGE_POOLING",
        "",
        lambda x, *_: f.avg_pool2d(x, 2),
        **{"Input": as_float(IMAGE.sizes, "UINT8"), "InputScale": SCALE, "OutputScale": SCALE},
        **{"Output": y.output(type="UINT8"), "IncludePadding": False, **halving},
    )


def resampling() -> Iterator[Workload]:
    def sampling(mode: str, scale: float, sign: int = 1) -> dict[str, Any]:
        is_linear = mode == "bilinear"
        return {
            "InterpolationMode": "LINEAR" if is_linear else "NEAREST_NEIGHBOR",
            "RoundingDirection": "DECREASING",
            "Scales": [1, 1, scale, scale],
            "InputPixelOffsets": [sign * 0.5 * is_linear] * 4,
            "OutputPixelOffsets": [-sign * 0.5 * is_linear] * 4,
        }

    small, large = [1, 128, 64, 64], [1, 128, 128, 128]
    for mode in ("nearest", "bilinear"):
        twin = lambda x, mode=mode: f.interpolate(x, scale_factor=2, mode=mode)  # noqa: E731
        for variant, x in (("", Input(small)), ("NHWC", nhwc(small))):
            fields = {"Input": x, "Output": x.output(large), "Antialiased": False, **sampling(mode, 2)}
            yield workload("RESAMPLE3", f"{mode} {variant}", twin, **fields)
        shrink = lambda x, mode=mode: f.interpolate(x, scale_factor=0.5, mode=mode)  # noqa: E731
        for variant, x in (("", Input(small)), ("NHWC", nhwc(small))):
            fields = {"Input": x, "Output": x.output([1, 128, 32, 32]), "Antialiased": False, **sampling(mode, 0.5)}
            yield workload("RESAMPLE3", f"{mode}, halving {variant}", shrink, **fields)
    doubled = {"ScaleSize": {"Width": 2, "Height": 2}, "InterpolationMode": "LINEAR"}
    yield workload("UPSAMPLE_2D", "", twin, Input=Input(small), Output=Output(large), **doubled)
    yield workload(
        "RESAMPLE3",
        "antialiased",
        lambda x: f.interpolate(x, scale_factor=0.25, mode="bilinear", antialias=True),
        **{"Input": Input([1, 3, 896, 896]), "Output": Output([1, 3, 224, 224]), "Antialiased": True},
        **sampling("bilinear", 0.25),
    )
    yield workload(
        "RESAMPLE_GRAD1",
        "bilinear",
        lambda dy: aten.upsample_bilinear2d_backward(dy, large[2:], small, False),
        **{"InputGradient": Input(large), "OutputGradient": Output(small), **sampling("bilinear", 2, -1)},
    )


def products() -> Iterator[Workload]:
    def gemm(variant: str, m: int, k: int, n: int, owned: bool = True, turned: bool = False) -> Workload:
        return workload(
            "GEMM",
            variant,
            f.linear if turned else torch.matmul,
            **{"A": Input([m, k]), "B": Input([n, k] if turned else [k, n], owned=owned)},
            **{"Output": Output([m, n]), "TransA": "NONE", "TransB": "TRANSPOSE" if turned else "NONE"},
            **{"Alpha": 1, "Beta": 0},
        )

    yield gemm("", 256, 768, 3072)
    yield gemm("one row", 1, 4096, 4096)
    yield gemm("one row, not owned", 1, 4096, 4096, owned=False)
    yield gemm("one row, transposed, not owned", 1, 4096, 4096, owned=False, turned=True)
    yield gemm("one column", 4096, 4096, 1)
    yield gemm("8 rows", 8, 4096, 4096)
    yield gemm("transposed, not owned", 256, 768, 768, owned=False, turned=True)
    for variant, batch, m, k in (("batched", [8, 12], 128, 64), ("tiny matrices", [64, 256], 4, 4)):
        stack = {"A": Input([*batch, m, k]), "B": Input([*batch, m, k]), "Output": Output([*batch, m, m])}
        yield workload(
            "GEMM", variant, lambda a, b: a @ b.mT, **stack, TransA="NONE", TransB="TRANSPOSE", Alpha=1, Beta=0
        )
    turned = as_float([1, 1, 4096, 4096], "INT8").but(strides=[0, 0, 1, 4096])
    row = {"A": as_float([1, 1, 1, 4096], "UINT8"), "B": turned, "Output": Output([1, 1, 1, 4096], "INT32")}
    yield workload("MATRIX_MULTIPLY_INTEGER", "one row, transposed, not owned", torch.matmul, **row)
    for variant, m, k, n in (("", 256, 768, 3072), ("one row", 1, 4096, 4096)):
        factors = {"A": as_float([1, 1, m, k], "UINT8"), "B": as_float([1, 1, k, n], "INT8", True)}
        factors |= {"AZeroPoint": ZERO, "BZeroPoint": Input([1, 1, 1, n], "INT8")}
        scales = {"AScale": SCALE, "BScale": Input([1, 1, 1, n])}
        twin = lambda a, b, *_: a @ b  # noqa: E731
        y = Output([1, 1, m, n])
        yield workload("MATRIX_MULTIPLY_INTEGER", variant, twin, **factors, Output=y.output(type="INT32"))
        yield workload("MATRIX_MULTIPLY_INTEGER_TO_FLOAT", variant, twin, **factors, **scales, Output=y)
        scales |= {"OutputScale": SCALE, "Output": y.output(type="UINT8")}
        yield workload("QUANTIZED_LINEAR_MATRIX_MULTIPLY", variant, twin, **factors, **scales)


def convolution(
    variant: str, x: Input, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> Iterator[Workload]:
    padding = size // 2
    y = x.output([1, outputs, x.sizes[2] // stride, x.sizes[3] // stride])
    weights = as_float([outputs, x.sizes[1] // groups, size, size], x.type, True)
    fields = windows(size, stride, padding) | {"Dilations": [1, 1], "GroupCount": groups}
    fields = {"Input": x.but(twin_type=torch.float32), "Filter": weights} | fields
    del fields["WindowSize"]

    def twin(x: torch.Tensor, w: torch.Tensor, *_: torch.Tensor) -> Callable[[], Any]:
        w = w if x.is_contiguous() else w.contiguous(memory_format=torch.channels_last)
        return lambda: f.conv2d(x, w, None, stride, padding, 1, groups)

    if x.type.startswith("FLOAT"):
        forward = {"Mode": "CROSS_CORRELATION", "Direction": "FORWARD", "OutputPadding": [0, 0]}
        yield workload("CONVOLUTION", variant, twin, **fields, Output=y, **forward)
        return
    fields["InputZeroPoint"] = ZERO
    yield workload("CONVOLUTION_INTEGER", variant, twin, **fields, Output=y.output(type="INT32"))
    scales = {"InputScale": SCALE, "FilterScale": Input([1, outputs, 1, 1]), "OutputScale": SCALE}
    yield workload("QUANTIZED_LINEAR_CONVOLUTION", variant, twin, **fields, **scales, Output=y)


def convolutions() -> Iterator[Workload]:
    kinds: dict[str, Callable[[list[int]], Input]] = {
        "": Input,
        "NHWC": nhwc,
        "uint8": lambda sizes: Input(sizes, "UINT8"),
        "uint8, NHWC": lambda sizes: nhwc(sizes, "UINT8"),
    }
    for kind, image in kinds.items():
        yield from convolution(f"3x3 {kind}", image([1, 128, 28, 28]), 128, 3)
        yield from convolution(f"1x1 {kind}", image([1, 1024, 14, 14]), 256, 1)
        yield from convolution(f"depthwise {kind}", image([1, 144, 56, 56]), 144, 3, groups=144)
        yield from convolution(f"on one pixel {kind}", image([1, 1280, 1, 1]), 1000, 1)
    yield from convolution("3x3 on 7x7", Input([1, 512, 7, 7]), 512, 3)
    yield from convolution("3x3, stride 2", Input([1, 128, 56, 56]), 128, 3, 2)
    yield from convolution("depthwise on 7x7", Input([1, 960, 7, 7]), 960, 3, groups=960)
    yield from convolution("depthwise, stride 2", Input([1, 96, 112, 112]), 96, 3, 2, 96)
    yield from convolution("32 groups", Input([1, 256, 28, 28]), 256, 3, groups=32)
    for size, padding in ((2, 0), (4, 1)):
        yield workload(
            "CONVOLUTION",
            f"transposed {size}x{size}",
            lambda x, w, padding=padding: f.conv_transpose2d(x, w, None, 2, padding),
            **{"Input": Input([1, 256, 32, 32]), "Filter": Input([256, 128, size, size], owned=True)},
            **{"Output": Output([1, 128, 64, 64]), "Mode": "CROSS_CORRELATION", "Direction": "BACKWARD"},
            **{"Strides": [2, 2], "Dilations": [1, 1], "StartPadding": [padding] * 2, "EndPadding": [padding] * 2},
            **{"OutputPadding": [0, 0], "GroupCount": 1},
        )


def recurrent(operator: str, batch: int, gates: int, activations: str, **fields: Any) -> Workload:
    def twin(x: torch.Tensor, *_: torch.Tensor) -> Callable[[], Any]:
        layer = getattr(torch.nn, operator)(256, 256, bias=False)
        return lambda: layer(x[0])

    weights = Input([1, 1, gates * 256, 256])
    return workload(
        operator,
        f"batch {batch}",
        twin,
        **{"Input": Input([1, 56, batch, 256]), "Weight": weights, "Recurrence": weights, "Direction": "FORWARD"},
        OutputSequence=Output([56, 1, batch, 256]),
        ActivationDescs=[{"Type": f"ACTIVATION_{name}"} for name in activations.split()],
        **fields,
    )


def sequences() -> Iterator[Workload]:
    for batch in (1, 16):
        yield recurrent("RNN", batch, 1, "TANH")
        yield recurrent("GRU", batch, 3, "SIGMOID TANH", LinearBeforeReset=True)
        unclipped = {"ClipThreshold": 0, "UseClipThreshold": False, "CoupleInputForget": False}
        yield recurrent("LSTM", batch, 4, "SIGMOID TANH TANH", **unclipped)

    def attend(*qkv: torch.Tensor) -> torch.Tensor:
        return f.scaled_dot_product_attention(*(x.unflatten(2, (12, 64)).transpose(1, 2) for x in qkv))

    for variant, queries, keys in (("", 384, 384), ("one query", 1, 2048)):
        q, k = Input([1, queries, 768]), Input([1, keys, 768])
        heads = {"QueryHeadCount": 12, "KeyValueHeadCount": 12, "MaskType": "NONE", "MaskFilterValue": -1e4}
        yield workload(
            "MULTIHEAD_ATTENTION1", variant, attend, Query=q, Key=k, Value=k, Output=q.output(), Scale=0.125, **heads
        )


def workloads() -> list[Workload]:
    return [*pooling(), *resampling(), *products(), *convolutions(), *sequences()]
