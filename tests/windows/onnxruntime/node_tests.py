"""ONNX's node tests: one operator each, with the values that ONNX expects and at its tolerances."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests
from outcome import Outcome, Status, Test, mismatch
from runner import FUSED, UNFUSED, RunError, Runner

# The DirectML provider has no kernels for later opsets, which mostly just add data types.
LAST_OPSET = 21
LAST_IR_VERSION = 10

# OrtErrorCode's ORT_NOT_IMPLEMENTED and ORT_INVALID_GRAPH, given before any provider sees the model.
NOT_LOADED_CODES = (9, 10)
# The second is how it says that no provider has a kernel for some node.
NOT_LOADED_TEXTS = ("Load model from", "!node_provider_type.empty() was false")


def is_numeric(value: onnx.ValueInfoProto) -> bool:
    return value.type.HasField("tensor_type") and value.type.tensor_type.elem_type != onnx.TensorProto.STRING


def load_model(folder: Path) -> onnx.ModelProto:
    model = onnx.load(folder / "model.onnx")
    model.ir_version = min(model.ir_version, LAST_IR_VERSION)
    for opset in model.opset_import:
        opset.version = min(opset.version, LAST_OPSET)
    return model


def load_tensors(folder: Path, kind: str, count: int) -> list[np.ndarray]:
    files = (folder / "test_data_set_0" / f"{kind}_{i}.pb" for i in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def classify(error: RunError) -> Status:
    if "fallback to CPU EP has been explicitly disabled" in str(error):
        return Status.NEEDS_CPU
    if error.code in NOT_LOADED_CODES or any(text in str(error) for text in NOT_LOADED_TEXTS):
        return Status.NOT_LOADED
    return Status.FAILED


def run(case: TestCase, runner: Runner) -> Outcome:
    folder = Path(str(case.model_dir))
    model = load_model(folder)
    graph = model.graph
    if not all(map(is_numeric, [*graph.input, *graph.output])):
        return Outcome(Status.NOT_NUMERIC)
    feed = dict(
        zip([value.name for value in graph.input], load_tensors(folder, "input", len(graph.input)), strict=True)
    )
    expected = load_tensors(folder, "output", len(graph.output))

    with tempfile.TemporaryDirectory() as capture:
        for mode, provider in [("fused", FUSED), ("unfused", UNFUSED)]:
            try:
                [outputs] = runner.run(model, [feed], provider, Path(capture))
            except RunError as error:
                return Outcome(classify(error), f"{mode}: {error}")
            for value, actual, wanted in zip(graph.output, outputs, expected, strict=True):
                if difference := mismatch(actual, wanted, case.rtol, case.atol):
                    return Outcome(Status.FAILED, f"{mode}: {value.name}: {difference}")
        dispatched = any(Path(capture).rglob("*.json"))
    return Outcome(Status.PASSED if dispatched else Status.NO_DISPATCH)


def tests() -> dict[str, Test]:
    cases = sorted(load_model_tests(kind="node"), key=lambda case: case.name)
    return {case.name.removeprefix("test_"): partial(run, case) for case in cases}
