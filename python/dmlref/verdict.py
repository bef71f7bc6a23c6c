"""What the oracle found."""

import dataclasses
from typing import NamedTuple

from . import native
from .arrays import Array, Shape


class Element(NamedTuple):
    coordinates: Shape
    actual: float
    # The true value, and the largest legal distance from it.
    exact: float
    limit: float
    error_over_bound: float


class Limits(NamedTuple):
    """Of every element of an output, in float64. The limit is infinite where any value is legal."""

    exact: Array
    limit: Array


@dataclasses.dataclass(frozen=True)
class TensorVerdict:
    name: str
    status: str
    elements: int
    failing: int
    unconstrained: int
    resolution: float
    # None when no element fails.
    worst: Element | None
    # The whole-tensor test, in standard deviations; 0 where it was not made.
    rms: float
    rms_limit: float
    likely_causes: tuple[str, ...]


@dataclasses.dataclass(frozen=True, repr=False)
class Verdict:
    """It is true only for a pass. <dmlref/oracle.h> explains the members."""

    # "pass", "fail" or "inconclusive"
    status: str
    message: str
    reason: str
    arithmetic: str
    passes_under: str | None
    error_over_bound: float
    unconstrained_share: float
    resolution: float
    estimated: bool
    overflowing_node: str | None
    readings: tuple[str, ...]
    tensors: tuple[TensorVerdict, ...]

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{self.status.upper()}\n{self.message.rstrip()}"


def read_tensor(tensor: native.TensorVerdict) -> TensorVerdict:
    worst = tensor.worst
    facts = (worst.actual, worst.exact, worst.limit, worst.errorOverBound)
    return TensorVerdict(
        name=native.text_of(tensor.name),
        status=native.STATUSES[tensor.status],
        elements=tensor.elements,
        failing=tensor.failingElements,
        unconstrained=tensor.unconstrainedElements,
        resolution=tensor.resolution,
        worst=Element(tuple(worst.coordinates[: tensor.rank]), *facts) if worst.coordinates else None,
        rms=tensor.rootMeanSquare,
        rms_limit=tensor.rootMeanSquareLimit,
        likely_causes=tuple(map(native.text_of, native.items_of(tensor.likelyCauses))),
    )


def read_verdict(verdict: native.Verdict) -> Verdict:
    return Verdict(
        status=native.STATUSES[verdict.status],
        message=native.text_of(verdict.message),
        reason=native.text_of(verdict.reason),
        arithmetic=native.text_of(verdict.arithmetic),
        passes_under=native.text_of(verdict.passesUnder) or None,
        error_over_bound=verdict.errorOverBound,
        unconstrained_share=verdict.unconstrainedShare,
        resolution=verdict.resolution,
        estimated=bool(verdict.estimated),
        overflowing_node=native.text_of(verdict.overflowingNode) or None,
        readings=tuple(map(native.text_of, native.items_of(verdict.readings))),
        tensors=tuple(read_tensor(tensor.contents) for tensor in native.items_of(verdict.tensors)),
    )
