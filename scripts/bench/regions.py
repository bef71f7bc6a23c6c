"""Workloads of the operators on regions of interest, which PyTorch builds from others."""

from collections.abc import Callable
from typing import Any

import torch
from catalog import Input, Output, Workload, workload
from torch.nn import functional as f

COUNT, CHANNELS, SIDE = 128, 256, 64
FEATURES = Input([1, CHANNELS, SIDE, SIDE])
POOLED = [COUNT, CHANNELS, 7, 7]
# Left, top, right and bottom.
BOXES = [(i % 31, i % 29, i % 31 + 8 + i % 23, i % 29 + 8 + i % 19) for i in range(COUNT)]


def sample_grid() -> torch.Tensor:
    """14 by 14 points in each box, as grid_sample takes them."""
    steps = (torch.arange(14) + 0.5) / 14
    lines = [(left + steps * (right - left), top + steps * (bottom - top)) for left, top, right, bottom in BOXES]
    return torch.cat([torch.stack(torch.meshgrid(x, y, indexing="xy"), -1) for x, y in lines])[None] * 2 / SIDE - 1


def aligned(x: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    return f.avg_pool2d(f.grid_sample(x, grid, align_corners=False), 2)


def align(x: torch.Tensor, *_: torch.Tensor) -> Callable[[], Any]:
    grid = sample_grid()
    return lambda: aligned(x, grid)


def align_gradient(dy: torch.Tensor, *_: torch.Tensor) -> Callable[[], Any]:
    grid = sample_grid()
    backward = torch.func.vjp(lambda x: aligned(x, grid), FEATURES.for_twin())[1]
    return lambda: backward(dy.transpose(0, 1).reshape(1, CHANNELS, 7 * COUNT, 7))


def pool(x: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
    crops = (x[..., top : bottom + 1, left : right + 1] for left, top, right, bottom in BOXES)
    return torch.cat([f.adaptive_max_pool2d(crop, 7) for crop in crops])


def workloads() -> list[Workload]:
    boxes = {
        "ROI": Input([1, 1, COUNT, 4], values=tuple(edge for box in BOXES for edge in box)),
        "BatchIndices": Input([1, 1, 1, COUNT], "UINT32", below=1),
    }
    sampling = {"ReductionFunction": "AVERAGE", "InterpolationMode": "LINEAR", "AlignRegionsToCorners": False}
    numbers = {"SpatialScaleX": 1, "SpatialScaleY": 1, "InputPixelOffset": 0.5, "OutputPixelOffset": -0.5}
    options = sampling | numbers | {"MinimumSamplesPerOutput": 2, "MaximumSamplesPerOutput": 2}
    numbered = Input([1, 1, COUNT, 5], values=tuple(edge for box in BOXES for edge in (0, *box)))
    size = {"SpatialScale": 1, "PooledSize": {"Width": 7, "Height": 7}}
    forward = {"Input": FEATURES, **boxes, "Output": Output(POOLED), "OutOfBoundsInputValue": 0}
    backward = {"InputGradient": Input(POOLED), **boxes, "OutputGradient": FEATURES.output()}
    return [
        workload("ROI_POOLING", "", pool, Input=FEATURES, ROI=numbered, Output=Output(POOLED), **size),
        workload("ROI_ALIGN1", "", align, **forward, **options),
        workload("ROI_ALIGN_GRAD", "", align_gradient, **backward, **options),
    ]
