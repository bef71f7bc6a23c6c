"""The table of what judging a result costs, beside computing it."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from timing import ROOMY, print_headings, print_row, write_case

WORKLOADS = Path(__file__).resolve().parents[2] / "data/bench/workloads.json"
BATCHED = ("Input", "A", "Query", "Key", "Value", "HiddenInit", "Output")


def tensors_of(case: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in case["desc"].items() if isinstance(value, dict) and "Sizes" in value}


def buffer_elements(tensor: dict[str, Any]) -> int:
    if "Strides" not in tensor:
        return int(np.prod(tensor["Sizes"]))
    return int(np.dot(np.array(tensor["Sizes"]) - 1, tensor["Strides"])) + 1


def enlarge(case: dict[str, Any], times: int) -> None:
    """Multiplies the batch, or the rows of a product."""
    operator = case["type"].removeprefix("DML_OPERATOR_")
    axis = {"GEMM": -2, "GRU": 2}.get(operator, 0)
    for name, tensor in tensors_of(case).items():
        is_broadcast = name == "CTensor" or (name == "BTensor" and operator != "GEMM")
        if name.startswith(BATCHED) and "Strides" in tensor and tensor["Sizes"][axis] == 1:
            tensor["Strides"][axis] = buffer_elements(tensor)
        if name.startswith(BATCHED) or is_broadcast:
            tensor["Sizes"][axis] *= times


def fill(case: dict[str, Any], folder: Path) -> None:
    random = np.random.default_rng(1)
    case["inputs"] = {}
    for name, tensor in tensors_of(case).items():
        if not name.startswith("Output"):
            values = random.standard_normal(buffer_elements(tensor), dtype=np.float32)
            scale = 1 / 16 if name in ("WeightTensor", "RecurrenceTensor") else 1
            np.save(folder / f"{name}.npy", np.abs(values) if name == "VarianceTensor" else values * scale)
            case["inputs"][name] = {"sourcePath": f"{name}.npy"}


def cost(arguments: list[Any], status: int, precision: str, options: argparse.Namespace) -> tuple[float, float]:
    """The seconds of CPU and the MiB of memory that one command takes."""
    settings = {"DMLREF_PRECISION": precision, "DMLREF_THREADS": str(options.threads)}
    # A direct child would inherit this process's peak memory.
    command = ["/usr/bin/time", "--format=%U %S %M", options.dmlref, *arguments, *ROOMY]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise RuntimeError(f"{command} did not end with status {status}: {done.stderr}")
    user, system, kibibytes = map(float, done.stderr.splitlines()[-1].split())
    return user + system, kibibytes / 1024


def measure(case: dict[str, Any], folder: Path, options: argparse.Namespace) -> list[float]:
    """The right result is fast mode's, and the wrong one is that with noise, which leaves all shortcuts to try."""
    fill(case, folder)
    cases, results = write_case(folder, case), folder / "results.json"
    run, run_mib = cost(["run", cases, "--out", folder / "reference.json", "--npy"], 0, "reference", options)
    cost(["run", cases, "--out", results, "--npy"], 0, "fast", options)
    right, _ = cost(["compare", cases, results], 0, "reference", options)
    for output in json.loads(results.read_text())["results"][0]["outputs"].values():
        values = np.load(folder / output["sourcePath"])
        noise = np.random.default_rng(1).standard_normal(values.shape, np.float32)
        np.save(folder / output["sourcePath"], values * (1 + noise / 250))
    wrong, wrong_mib = cost(["compare", cases, results], 1, "reference", options)
    return [run, right, wrong, right / run, wrong / (10 * run + 1), wrong_mib / run_mib]


def time_judging(options: argparse.Namespace) -> None:
    for times in (1, 10):
        print(f"\nAt {times} times the size, in seconds of CPU:\n")
        print_headings("workload", "run", "right", "wrong", "right / run", "wrong / (10 runs + 1 s)", "memory / run's")
        rows = []
        for case in json.loads(WORKLOADS.read_text())["cases"]:
            if options.filter in case["name"]:
                enlarge(case, times)
                with tempfile.TemporaryDirectory() as folder:
                    rows.append(measure(case, Path(folder), options))
                print_row(case["name"], *rows[-1])
        ratios = list(zip(*rows, strict=True))[3:]
        print_row("**geometric mean**", "", "", "", *map(geometric_mean, ratios))
        print_row("**worst**", "", "", "", *map(max, ratios))
