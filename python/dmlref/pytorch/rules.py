"""The tables of translations, and what a translation is told."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch._decomp import decomposition_table

from .. import functions as f
from ..arrays import Shape, carrier_of, is_float, type_named
from ..graph import Graph, Value

Function = TypeVar("Function", bound=Callable[..., Any])


def type_of(dtype: torch.dtype) -> str:
    """DirectML has no float64 arithmetic, so such steps are held to float32's accuracy."""
    return "FLOAT32" if dtype == torch.float64 else type_named(dtype)


@dataclasses.dataclass
class Result:
    """What PyTorch makes of a call: the shape and type of its first output."""

    graph: Graph
    shape: Shape
    dtype: str
    is_bool: bool
    # The type that PyTorch promotes the first two arguments to.
    promoted: Callable[[], str]
    # Stores a value in the tensor that is the argument at a position.
    update: Callable[[int, Value], None]

    @property
    def wide(self) -> str:
        """The type that PyTorch's kernels compute in."""
        return "FLOAT32" if is_float(self.dtype) else self.dtype

    def operand(self, x: f.Operand, dtype: str | None = None) -> Value:
        return f.cast(x, dtype or self.dtype) if isinstance(x, Value) else self.scalar(x, dtype)

    def widened(self, x: f.Operand) -> Value:
        """A tensor is promoted first; a number keeps float32's digits."""
        return f.cast(self.operand(x), self.wide) if isinstance(x, Value) else self.scalar(x, self.wide)

    def scalar(self, number: float, dtype: str | None = None) -> Value:
        dtype = dtype or self.dtype
        if is_float(dtype):
            return self.graph.scalar(float(number), dtype)
        # As in PyTorch, a whole number wraps around.
        return self.graph.input(np.array(int(number)).astype(carrier_of(dtype)))


# By ATen's name, with or without the overload's. A rule takes a Result and then the operator's arguments, with values
# for tensors. What it returns is cast and broadcast to the outputs.
RULES: dict[str, Callable[..., Any]] = {}
# These take tensors, and are traced in their turn. None stands for PyTorch's own decomposition.
DECOMPOSITIONS: dict[str, Callable[..., Any] | None] = {}


def rule(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def decomposition(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DECOMPOSITIONS.update(dict.fromkeys(names, function))
        return function

    return register


def decomposed_by_pytorch(names: str) -> None:
    """Only for operators whose decomposition takes the steps of their kernels, in the same types."""
    DECOMPOSITIONS.update(dict.fromkeys(names.split()))


def names_of(operator: Any) -> list[str]:
    """ "sum.dim_IntList" and "sum"; outside ATen with the namespace."""
    name = str(operator).removeprefix("aten.")
    return [name, name.rpartition(".")[0]]


def find_rule(operator: Any) -> Callable[..., Any] | None:
    return next((RULES[name] for name in names_of(operator) if name in RULES), None)


def find_decomposition(operator: Any) -> Callable[..., Any] | None:
    for name in names_of(operator):
        if name in DECOMPOSITIONS:
            return DECOMPOSITIONS[name] or decomposition_table.get(operator)
    return None


def add(a: f.Operand, b: f.Operand) -> Value:
    return f.elementwise("ADD", a, b)


def subtract(a: f.Operand, b: f.Operand) -> Value:
    return f.elementwise("SUBTRACT", a, b)


def multiply(a: f.Operand, b: f.Operand) -> Value:
    return f.elementwise("MULTIPLY", a, b)


def divide(a: f.Operand, b: f.Operand) -> Value:
    return f.elementwise("DIVIDE", a, b)


def reciprocal_root(x: Value) -> Value:
    return f.elementwise("RECIP", f.elementwise("SQRT", x))


def is_nonzero(x: Value) -> Value:
    return f.elementwise("LOGICAL_NOT", f.elementwise("LOGICAL_EQUALS", x, 0))
