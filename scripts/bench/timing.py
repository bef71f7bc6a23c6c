"""Clocks and tables."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

PRECISIONS = ("reference", "fast")
# The 4-bit decoder counts with its weights dequantized.
ROOMY = ("--max-case-mib", "8192")


def median_ms(call: Callable[[], Any], seconds: float) -> float:
    call()
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times) * 1e3


def write_case(folder: Path, case: dict[str, Any]) -> Path:
    path = folder / "case.json"
    path.write_text(json.dumps({"format": "dmlref-cases/1", "cases": [case]}))
    return path


def run_dmlref(arguments: list[Any], precision: str, threads: int) -> None:
    settings = {"DMLREF_PRECISION": precision, "DMLREF_THREADS": str(threads)}
    done = subprocess.run([*arguments, *ROOMY], env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stdout + done.stderr)


def dmlref_ms(program: Path, case_file: Path, precision: str, threads: int, repeats: int) -> float:
    report = case_file.with_name("report.json")
    run_dmlref([program, "bench", case_file, "--repeats", str(repeats), "--report", report], precision, threads)
    return json.loads(report.read_text())["cases"][0]["median_ms"]


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_headings(*headings: str) -> None:
    print_row(*headings)
    print_row(*["---"] * len(headings))
