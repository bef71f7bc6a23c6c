"""What can become of a test, and the comparison of values that decides it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np
from runner import Runner


class Status(Enum):
    PASSED = "passed"
    LISTED = "failed for a listed cause"
    FAILED = "FAILED"
    NO_DISPATCH = "passed without DirectML"
    NEEDS_CPU = "need the CPU provider"
    NOT_LOADED = "cannot be loaded by ONNX Runtime"
    NOT_NUMERIC = "have strings, sequences or optionals"


@dataclass(frozen=True)
class Outcome:
    status: Status
    detail: str = ""


Test = Callable[[Runner], Outcome]


def mismatch(actual: np.ndarray, expected: np.ndarray, relative: float, absolute: float) -> str | None:
    """Describes the first difference, if any. The tolerances are for floating-point types; others must be equal."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"got {actual.dtype}{list(actual.shape)}, expected {expected.dtype}{list(expected.shape)}"
    if "float" in expected.dtype.name:
        same = np.isclose(actual.astype(np.float64), expected.astype(np.float64), relative, absolute, equal_nan=True)
    else:
        same = np.asarray(actual == expected)
    if same.all():
        return None
    first = tuple(np.argwhere(~same)[0].tolist())
    return f"{(~same).sum()} of {same.size} differ; at {list(first)} got {actual[first]}, expected {expected[first]}"
