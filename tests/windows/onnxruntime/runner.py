"""Runs models in Microsoft's onnxruntime.dll under Wine, through the program that runner.cpp builds."""

import json
import select
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Feed = dict[str, np.ndarray]

SECONDS_PER_MODEL = 240

# Unless it is fatal, the debug layer must be silent but for what ONNX Runtime really does: TopK, Mean and NonZero
# dispatch operators that they never initialize or give a persistent resource, and NonZero releases its own too early.
KNOWN_MISUSE = [
    "[not-initialized]",
    "): the persistent resource is not bound",
    "was executed: a command list holds no references",
]
NO_WARP = "Wine has no WARP"


@dataclass(frozen=True)
class Provider:
    name: str
    options: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)


NO_FALLBACK = {"session.disable_cpu_ep_fallback": "1"}
CPU = Provider("CPU")
# Given a device's number, ONNX Runtime asks DXGI for the adapter; given a filter, it asks DXCore.
FUSED = Provider("DML", {"device_id": "0"}, NO_FALLBACK)
UNFUSED = Provider("DML", {"device_id": "0"}, NO_FALLBACK | {"ep.dml.disable_graph_fusion": "1"})
THROUGH_DXCORE = Provider("DML", {"device_filter": "gpu"}, NO_FALLBACK)


class RunError(Exception):
    """ONNX Runtime reported an error, whose OrtErrorCode is `code`; or its process died, or dmlref complained."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


def write_tensor(name: str, array: np.ndarray, file: Path) -> dict[str, Any]:
    tensor = numpy_helper.from_array(array)  # packs 4-bit types
    file.write_bytes(tensor.raw_data)
    return {"name": name, "type": tensor.data_type, "shape": array.shape, "file": file.name}


def read_tensor(description: dict[str, Any], folder: Path) -> np.ndarray:
    data = (folder / description["file"]).read_bytes()
    return numpy_helper.to_array(helper.make_tensor("", description["type"], description["shape"], data, raw=True))


class Runner:
    """Keeps one process for many models, and starts another after a model that kills or hangs it."""

    def __init__(self, program: Path) -> None:
        self.program = program
        self.debug = "1"
        self.process: subprocess.Popen[str] | None = None
        self.log: IO[bytes] = tempfile.TemporaryFile(buffering=0)

    def run(
        self, model: onnx.ModelProto, feeds: list[Feed], provider: Provider, capture: Path | None = None
    ) -> list[list[np.ndarray]]:
        """The outputs for each feed, from one session. dmlref records what it is asked to do in `capture`."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            onnx.save(model, folder / "model.onnx")
            runs = [
                [write_tensor(key, value, folder / f"input-{r}-{i}") for i, (key, value) in enumerate(feed.items())]
                for r, feed in enumerate(feeds)
            ]
            request = {
                "folder": f"Z:{folder}",
                "provider": provider.name,
                "provider_options": provider.options,
                "config": provider.config,
                "environment": {"DMLREF_DEBUG": self.debug, "DMLREF_CAPTURE": f"Z:{capture}" if capture else ""},
                "runs": runs,
            }
            answer = self.ask(request)
            if "error" in answer:
                raise RunError(f"{self.messages()} {answer['error']}".strip(), answer["code"])
            for line in self.messages().splitlines():
                if line.startswith("dmlref:") and not any(text in line for text in (*KNOWN_MISUSE, NO_WARP)):
                    raise RunError(line)
            return [[read_tensor(output, folder) for output in outputs] for outputs in answer["runs"]]

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        self.log.seek(0)
        self.log.truncate()
        if self.process is None:
            self.process = subprocess.Popen(
                ["wine", self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, text=True
            )
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answered = select.select([self.process.stdout], [], [], SECONDS_PER_MODEL)[0]
        line = self.process.stdout.readline() if answered else ""
        if not line:
            self.close()
            cause = "the process died" if answered else f"no answer in {SECONDS_PER_MODEL} s"
            raise RunError(f"{cause}: {self.messages()}")
        return json.loads(line)

    def messages(self) -> str:
        """What the process, and so dmlref, has printed since the last request."""
        self.log.seek(0)
        return self.log.read().decode(errors="replace").strip()

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
