"""Workloads of the operators that move, look up, reduce and normalize."""

from collections.abc import Callable, Iterator

import torch
from catalog import Input, Output, Workload, workload
from elementwise import IMAGE, INTEGERS, PIXELS, ROWS
from torch.nn import functional as f

aten = torch.ops.aten
TINY_ROWS = Input([196608, 8])
LONG_ROWS = Input([12, 131072])
LAYOUTS = (("", IMAGE), ("NHWC", PIXELS))
# A variant, a tensor and an axis of it.
LINES = (("last axis", ROWS, 1), ("first axis", ROWS, 0), ("rows of 8", TINY_ROWS, 1), ("long rows", LONG_ROWS, 1))


REDUCTIONS: dict[str, Callable[[torch.Tensor, list[int]], torch.Tensor]] = {
    "SUM": torch.sum,
    "AVERAGE": torch.mean,
    "MAX": torch.amax,
    "MIN": torch.amin,
    "MULTIPLY": lambda x, axes: x.prod(axes[0]),
    "L1": lambda x, axes: torch.linalg.vector_norm(x, 1, axes),
    "L2": lambda x, axes: torch.linalg.vector_norm(x, 2, axes),
    "SUM_SQUARE": lambda x, axes: torch.linalg.vector_norm(x, 2, axes).square_(),
    "LOG_SUM": lambda x, axes: x.sum(axes).log_(),
    "LOG_SUM_EXP": torch.logsumexp,
}


def resized(sizes: list[int], axes: list[int], size: int) -> list[int]:
    return [size if axis in axes else old for axis, old in enumerate(sizes)]


def movement() -> Iterator[Workload]:
    copy = "ELEMENT_WISE_IDENTITY"
    heads = Input([8, 12, 256, 64], strides=[196608, 64, 768, 1])
    for variant, x in (
        ("NHWC to NCHW", PIXELS),
        ("heads", heads),
        ("transpose", ROWS.but(strides=[1, 2048])),
    ):
        yield workload(copy, variant, torch.Tensor.contiguous, Input=x, Output=Output(x.sizes, x.type))
    for variant, x, axis in LINES:
        half = x.sizes[axis] // 2
        part = x.but(sizes=resized(x.sizes, [axis], half))
        yield workload(
            "JOIN", variant, lambda a, b, d=axis: torch.cat([a, b], d), Input=[part] * 2, Output=x.output(), Axis=axis
        )
        split = lambda x, d=axis: [piece.clone() for piece in x.chunk(2, d)]  # noqa: E731
        yield workload("SPLIT", variant, split, Input=x, Output=[part.output()] * 2, Axis=axis)
    window = {"InputWindowOffsets": [0, 0], "InputWindowSizes": ROWS.sizes, "InputWindowStrides": [1, 2]}
    narrow = Input([2048, 384])
    yield workload("SLICE1", "every other", lambda x: x[:, ::2].clone(), Input=ROWS, Output=narrow.output(), **window)
    backwards = window | {"InputWindowStrides": [1, -1]}
    yield workload("SLICE1", "reversed", lambda x: x.flip(1), Input=ROWS, Output=ROWS.output(), **backwards)
    spread = lambda dy: aten.slice_backward(dy, ROWS.sizes, 1, 0, 768, 2)  # noqa: E731
    yield workload("SLICE_GRAD", "", spread, InputGradient=narrow, OutputGradient=ROWS.output(), **window)
    yield workload("TILE", "", lambda x: x.repeat(1, 2), Input=narrow, Output=ROWS.output(), Repeats=[1, 2])
    steps, lengths = Input([128, 16, 768]), Input([1, 16, 768], "UINT32", [0, 1, 0], values=(128,) * 16)
    reverse = {"Input": steps, "SequenceLengths": lengths, "Output": steps.output(), "Axis": 0}
    yield workload("REVERSE_SUBSEQUENCES", "", lambda x, _: x.flip(0), **reverse)
    for variant, x in LAYOUTS:
        for mode, name in (("CONSTANT", "constant"), ("REFLECTION", "reflect")):
            yield workload(
                "PADDING1",
                f"{name} {variant}",
                lambda x, name=name: f.pad(x, [1] * 4, name),
                **{"Input": x, "Output": x.output([8, 64, 58, 58]), "PaddingMode": mode, "PaddingValue": 0},
                **{"PaddingValueDataType": "FLOAT32", "StartPadding": [0, 0, 1, 1], "EndPadding": [0, 0, 1, 1]},
            )
        blocks = {"Input": x, "BlockSize": 2, "Order": "COLUMN_ROW_DEPTH"}
        yield workload(
            "DEPTH_TO_SPACE1", variant, lambda x: f.pixel_shuffle(x, 2), **blocks, Output=x.output([8, 16, 112, 112])
        )
        yield workload(
            "SPACE_TO_DEPTH1", variant, lambda x: f.pixel_unshuffle(x, 2), **blocks, Output=x.output([8, 256, 28, 28])
        )
    image, columns = Input([1, 64, 56, 56]), Input([1, 576, 3136])
    taps = {"WindowSizes": [3, 3]} | dict.fromkeys(("Strides", "Dilations", "StartPadding", "EndPadding"), [1, 1])
    yield workload("UNFOLD", "", lambda x: f.unfold(x, 3, padding=1), Input=image, Output=columns.output(), **taps)
    yield workload("FOLD", "", lambda x: f.fold(x, 56, 3, padding=1), Input=columns, Output=image.output(), **taps)


def filling() -> Iterator[Workload]:
    filled = {"Output": ROWS.output(), "ValueDataType": "FLOAT32"}
    yield workload("FILL_VALUE_CONSTANT", "", lambda: torch.ones(ROWS.sizes), **filled, Value=1)
    yield workload("FILL_VALUE_SEQUENCE", "", lambda: torch.arange(2048.0 * 768), **filled, ValueStart=0, ValueDelta=1)
    band = {"Value": 0, "DiagonalFillBegin": 1, "DiagonalFillEnd": 2048}
    yield workload("DIAGONAL_MATRIX1", "", torch.tril, Input=ROWS, **filled, **band)
    state = {"InputState": Input([1, 6], "UINT32"), "Output": ROWS.output(type="UINT32"), "Type": "PHILOX_4X32_10"}
    yield workload("RANDOM_GENERATOR", "", lambda _: torch.rand(ROWS.sizes), **state)


def indexing() -> Iterator[Workload]:
    for variant, x, axis in LINES:
        size, y = x.sizes[axis], x.output()
        listed = Input([1, size], "INT64", below=size)
        select = lambda x, i, d=axis: x.index_select(d, i[0])  # noqa: E731
        yield workload("GATHER", variant, select, Input=x, Indices=listed, Output=y, Axis=axis, IndexDimensions=1)
        each = {"Input": x, "Indices": Input(x.sizes, "INT64", below=size), "Output": y, "Axis": axis}
        yield workload("GATHER_ELEMENTS", variant, lambda x, i, d=axis: x.gather(d, i), **each)
        yield workload("SCATTER_ELEMENTS", variant, lambda x, i, u, d=axis: x.scatter(d, i, u), **each, Updates=x)
        k = 2 if size == 8 else 50
        best = resized(x.sizes, [axis], k)
        outputs = {
            "OutputValue": x.output(best),
            "OutputIndex": x.output(best, "UINT32"),
            "AxisDirection": "DECREASING",
        }
        yield workload("TOP_K1", variant, lambda x, k=k, d=axis: x.topk(k, d), Input=x, **outputs, Axis=axis, K=k)
    ranks = {"InputDimensionCount": 2, "IndicesDimensionCount": 2}
    pairs = {"Input": ROWS, "Indices": Input([262144, 2], "INT64", below=768), "Output": Output([1, 262144])}
    yield workload("GATHER_ND1", "", lambda x, i: x[i[:, 0], i[:, 1]], **pairs, **ranks, BatchDimensionCount=0)
    rows = {"Input": ROWS, "Indices": Input([512, 1], "INT64", below=2048), "Updates": Input([512, 768])}
    yield workload("SCATTER_ND", "", lambda x, i, u: x.index_copy(0, i[:, 0], u), **rows, Output=ROWS.output(), **ranks)
    labels = {"Indices": Input([2048, 1], "INT64"), "Values": Input([1, 2]), "Output": ROWS.output(), "Axis": 1}
    yield workload("ONE_HOT", "", lambda i, _: torch.zeros(ROWS.sizes).scatter_(1, i, 1), **labels)
    found = {"OutputCount": Output([1, 1], "UINT32"), "OutputCoordinates": Output([2048 * 768, 2], "UINT32")}
    yield workload("NONZERO_COORDINATES", "", torch.nonzero, Input=INTEGERS.but(below=2), **found)


def reductions() -> Iterator[Workload]:
    def reduce(name: str, variant: str, x: Input, axes: list[int]) -> Workload:
        twin = REDUCTIONS[name]
        y = Output(resized(x.sizes, axes, 1), x.type)
        return workload(
            "REDUCE", f"{name} {variant}", lambda x: twin(x, axes), Function=name, Input=x, Output=y, Axes=axes
        )

    for variant, x, axis in LINES:
        for name in REDUCTIONS:
            yield reduce(name, variant, x, [axis])
        same = {"Input": x, "Output": x.output()}
        one = {"Input": x, "Output": x.output(resized(x.sizes, [axis], 1), "INT64"), "AxisDirection": "INCREASING"}
        yield workload("ARGMAX", variant, lambda x, d=axis: x.argmax(d), **one, Axes=[axis])
        yield workload("ARGMIN", variant, lambda x, d=axis: x.argmin(d), **one, Axes=[axis])
        yield workload("ACTIVATION_SOFTMAX1", variant, lambda x, d=axis: x.softmax(d), **same, Axes=[axis])
        yield workload("ACTIVATION_LOG_SOFTMAX1", variant, lambda x, d=axis: x.log_softmax(d), **same, Axes=[axis])
        hardmax = lambda x, d=axis: torch.zeros_like(x).scatter_(d, x.argmax(d, True), 1)  # noqa: E731
        yield workload("ACTIVATION_HARDMAX1", variant, hardmax, **same, Axes=[axis])
        running = {**same, "Axis": axis, "AxisDirection": "INCREASING"}
        yield workload("CUMULATIVE_SUMMATION", variant, lambda x, d=axis: x.cumsum(d), **running, HasExclusiveSum=False)
        running["HasExclusiveProduct"] = False
        yield workload("CUMULATIVE_PRODUCT", variant, lambda x, d=axis: x.cumprod(d), **running)
        norm = {"Axis": axis, "Epsilon": 1e-12, "P": 2}
        yield workload("LP_NORMALIZATION", variant, lambda x, d=axis: f.normalize(x, dim=d), **same, **norm)
    yield reduce("SUM", "int32", INTEGERS, [1])
    yield reduce("MAX", "int32", INTEGERS, [1])
    yield reduce("AVERAGE", "middle axis", Input([16, 128, 768]), [1])
    yield reduce("SUM", "all", ROWS, [0, 1])
    yield reduce("SUM", "per channel", IMAGE, [0, 2, 3])
    yield reduce("AVERAGE", "NHWC planes", PIXELS, [2, 3])


def normalizations() -> Iterator[Workload]:
    mvn, options = "MEAN_VARIANCE_NORMALIZATION2", {"UseMean": True, "UseVariance": True, "Epsilon": 1e-5}
    for variant, x in (("layer", ROWS), ("layer, rows of 8", TINY_ROWS), ("layer, long rows", LONG_ROWS)):
        row = Input([1, x.sizes[1]], x.type)
        twin = lambda x, scale, bias: f.layer_norm(x, x.shape[1:], scale[0], bias[0])  # noqa: E731
        yield workload(mvn, variant, twin, Input=x, Scale=row, Bias=row, Output=x.output(), Axes=[1], **options)
    rms = {"Input": ROWS, "Scale": Input([1, 768]), "Output": ROWS.output(), "Axes": [1], **options, "UseMean": False}
    yield workload(mvn, "RMS", lambda x, scale: f.rms_norm(x, [768], scale[0]), **rms)
    for variant, strides in (("group", None), ("group, NHWC", [1310720, 10, 1, 320])):
        sizes, channels = [1, 32, 10, 4096], Input([1, 32, 10, 1])
        yield workload(
            mvn,
            variant,
            lambda x, scale, bias: f.group_norm(x.view(320, 64, 64)[None], 32, scale.flatten(), bias.flatten()),
            **{"Input": Input(sizes, strides=strides), "Scale": channels, "Bias": channels},
            **{"Output": Output(sizes, strides=strides), "Axes": [2, 3], **options},
        )
    c = Input([1, 64, 1, 1])
    for variant, x in LAYOUTS:
        yield workload(
            "BATCH_NORMALIZATION",
            variant,
            lambda x, *parameters: f.batch_norm(x, *(p.flatten() for p in parameters)),
            **{"Input": x, "Mean": c, "Variance": c, "Scale": c, "Bias": c, "Output": x.output()},
            **{"Spatial": True, "Epsilon": 1e-5},
        )
        yield workload(
            "BATCH_NORMALIZATION_TRAINING",
            variant,
            lambda x, scale, bias: f.batch_norm(x, None, None, scale.flatten(), bias.flatten(), True),
            **{"Input": x, "Scale": c, "Bias": c, "Output": x.output()},
            **{"OutputMean": c.output(), "OutputVariance": c.output(), "Epsilon": 1e-5},
        )
    for operator, trains in (("BATCH_NORMALIZATION_GRAD", False), ("BATCH_NORMALIZATION_TRAINING_GRAD", True)):
        yield workload(
            operator,
            "",
            lambda x, dy, mean, variance, scale, trains=trains: aten.native_batch_norm_backward(
                dy, x, *(p.flatten() for p in (scale, mean, variance, mean, variance)), trains, 1e-5, [True] * 3
            ),
            **{"Input": IMAGE, "InputGradient": IMAGE, "Mean": c, "Variance": c, "Scale": c, "Epsilon": 1e-5},
            **{"OutputGradient": IMAGE.output(), "OutputScaleGradient": c.output(), "OutputBiasGradient": c.output()},
        )
    x = Input([1, 96, 55, 55])
    local = {"CrossChannel": True, "LocalSize": 5, "Alpha": 1e-4, "Beta": 0.75, "Bias": 1}
    yield workload(
        "LOCAL_RESPONSE_NORMALIZATION", "", lambda x: f.local_response_norm(x, 5), Input=x, Output=x.output(), **local
    )
    yield workload(
        "LOCAL_RESPONSE_NORMALIZATION_GRAD",
        "",
        lambda x, dy: torch.func.vjp(lambda x: f.local_response_norm(x, 5), x)[1](dy),
        **{"Input": x, "InputGradient": x, "OutputGradient": x.output()},
        **local,
    )


def workloads() -> list[Workload]:
    return [*movement(), *filling(), *indexing(), *reductions(), *normalizations()]
