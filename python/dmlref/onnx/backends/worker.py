"""Backends that run in a process of their own, so that a crash fails one model only.

A worker greets with {"description": ...}. For each line {"folder", "inputs", "outputs"} it runs the folder's
model.onnx, and answers {"outputs"}. A tensor is {"file", "type", "dims"}, with its raw bytes in that folder; a request
gives only the types of the outputs. Either answer may be {"error": ...} instead.
"""

import json
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from dmlref.arrays import Array, Json
from dmlref.errors import Error, Unsupported

from .exchange import failure, from_bytes, to_bytes

FOLDER = Path(__file__).parent
type_name = onnx.TensorProto.DataType.Name


class Worker:
    def __init__(self, name: str, command: Sequence[str]) -> None:
        self._name, self._command = name, command
        self.description = self._start()

    def __call__(self, model: onnx.ModelProto, feeds: dict[str, Array]) -> dict[str, Array]:
        if self._process.poll() is not None:
            self._start()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.onnx").write_bytes(model.SerializeToString())
            inputs = {name: write(Path(folder, f"in{index}"), x) for index, (name, x) in enumerate(feeds.items())}
            outputs = {item.name: type_name(item.type.tensor_type.elem_type) for item in model.graph.output}
            request = {"folder": folder, "inputs": inputs, "outputs": outputs}
            print(json.dumps(request), file=self._process.stdin, flush=True)
            return {name: read(Path(folder), tensor) for name, tensor in self._answer()["outputs"].items()}

    def _start(self) -> str:
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        try:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, errors="replace"
            )
            weakref.finalize(self, stop, self._process)
            return str(self._answer()["description"])
        except (OSError, RuntimeError, Unsupported) as error:
            raise Error(f"cannot start {self._name}: {error}") from error

    def _answer(self) -> Json:
        assert self._process.stdout
        for line in self._process.stdout:
            if line.startswith("{"):
                answer: Json = json.loads(line)
                if "error" in answer:
                    raise failure(answer["error"])
                return answer
        raise RuntimeError(f"{self._name} ended with status {self._process.wait()}")


def stop(process: "subprocess.Popen[str]") -> None:
    process.kill()
    process.communicate()


def write(path: Path, array: Any) -> Json:
    if not isinstance(array, np.ndarray) or array.dtype.kind in "OUS":
        raise Unsupported("this backend takes only tensors of numbers")
    path.write_bytes(to_bytes(array))
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return {"file": path.name, "type": type_name(element_type), "dims": array.shape}


def read(folder: Path, tensor: Json) -> Array:
    element_type = onnx.TensorProto.DataType.Value(tensor["type"])
    return from_bytes((folder / tensor["file"]).read_bytes(), element_type, tensor["dims"])


class OpenVino(Worker):
    """`options` are properties of the device. Unless they say otherwise, it computes in the model's own types."""

    def __init__(self, device: str = "CPU", options: Mapping[str, str] | None = None) -> None:
        properties = json.dumps({"EXECUTION_MODE_HINT": "ACCURACY", **(options or {})})
        super().__init__("OpenVINO", [sys.executable, str(FOLDER / "openvino_worker.py"), device.upper(), properties])


class OnnxRuntimeNode(Worker):
    """ONNX Runtime's package for Node.js, which has the WebGPU provider. It is sought from the working folder."""

    def __init__(self, provider: str = "cpu", options: Mapping[str, str] | None = None, fall_back: bool = True) -> None:
        name = provider.lower()
        settings = json.dumps({"provider": {"name": name, **(options or {})}, "fallBack": fall_back or name == "cpu"})
        super().__init__("onnxruntime-node", ["node", str(FOLDER / "node_worker.cjs"), settings])
