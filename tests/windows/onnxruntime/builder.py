"""Builds ONNX models with seeded values, and holds the DirectML provider to the CPU provider on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper
from outcome import Outcome, Status, mismatch
from runner import CPU, Feed, Provider, RunError, Runner

MICROSOFT = "com.microsoft"

# The greatest error allowed, as a share of an output's greatest magnitude. The CPU provider sums in float32, and
# keeps in float32 the float16 tensors between nodes, which DirectML rounds.
TOLERANCE = {"float32": 2e-5, "float16": 1e-2}


class Builder:
    """Values go by their names. An operator's absent input is ""."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.random = np.random.default_rng(1)
        self.opset = 21
        self.graph = onnx.GraphProto(name="test")
        # Two runs, since ONNX Runtime records a fused graph once and binds it again for each later run.
        self.feeds: list[Feed] = [{}, {}]

    def normal(self, *shape: int, scale: float = 1.0, mean: float = 0.0) -> np.ndarray:
        return self.random.normal(mean, scale, shape).astype(self.dtype)

    def integers(self, dtype: DTypeLike, *shape: int, within: tuple[int, int] | None = None) -> np.ndarray:
        limits = np.iinfo(np.dtype(dtype))
        return self.random.integers(*(within or (limits.min, limits.max)), shape, endpoint=True).astype(dtype)

    def input(self, make: Callable[[], np.ndarray]) -> str:
        name = f"input{len(self.graph.input)}"
        for feed in self.feeds:
            array = feed[name] = make()
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
        return name

    def normal_input(self, *shape: int) -> str:
        return self.input(lambda: self.normal(*shape))

    def constant(self, value: Any, dtype: DTypeLike | None = None) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, *shape: int, scale: float = 0.1, mean: float = 0.0) -> str:
        return self.constant(self.normal(*shape, scale=scale, mean=mean))

    def node_with_outputs(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        names = [f"{operator}{len(self.graph.node)}.{i}" for i in range(count)]
        self.graph.node.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.node_with_outputs(1, operator, *inputs, **attributes)[0]

    def model(self, outputs: list[str]) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(self.graph, opset_imports=opsets, ir_version=10)
        model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
        return model


# Adds a network to the builder, and returns its outputs.
Network = Callable[[Builder], list[str]]


def compare_with_cpu(network: Network, dtype: str, provider: Provider, runner: Runner) -> Outcome:
    builder = Builder(dtype)
    model = builder.model(network(builder))
    try:
        expected_runs = runner.run(model, builder.feeds, CPU)
    except RunError as error:
        return Outcome(Status.FAILED, f"the CPU provider: {error}")
    try:
        actual_runs = runner.run(model, builder.feeds, provider)
    except RunError as error:
        return Outcome(Status.FAILED, str(error))

    worst = 0.0
    for actual_run, expected_run in zip(actual_runs, expected_runs, strict=True):
        for value, actual, expected in zip(model.graph.output, actual_run, expected_run, strict=True):
            magnitude = float(np.abs(expected.astype(np.float64)).max())
            if not 0 < magnitude < np.inf:
                return Outcome(Status.FAILED, f"{value.name} proves nothing: its greatest magnitude is {magnitude}")
            if difference := mismatch(actual, expected, 0, TOLERANCE[dtype] * magnitude):
                return Outcome(Status.FAILED, f"{value.name}: {difference}")
            worst = max(worst, float(np.abs(actual.astype(np.float64) - expected).max()) / magnitude)
    return Outcome(Status.PASSED, f"greatest error {worst:.1e} of the greatest value")
