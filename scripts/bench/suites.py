"""The tables of every operator beside PyTorch, and of whole models beside ONNX Runtime, both in float32."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import elementwise
import numpy as np
import onnxruntime
import regions
import spatial
import structured
from catalog import Workload
from judging import time_judging
from models import MODELS
from network import Network
from timing import PRECISIONS, dmlref_ms, median_ms, print_headings, print_row, run_dmlref, write_case
from variants import with_variants


def print_summary(ratios: list[list[float]], blanks: int) -> None:
    print_row("**geometric mean**", *[""] * blanks, *map(geometric_mean, zip(*ratios, strict=True)))
    print_row("**worst**", *[""] * blanks, *map(max, zip(*ratios, strict=True)))


def compare(name: str, rounds: list[list[float]]) -> list[float]:
    """Prints a row of the best times, of which the last is the peer's, and returns the ratios."""
    *ours, peer = (min(times) for times in zip(*rounds, strict=True))
    ratios = [ms / peer for ms in ours]
    print_row(name, *ours, peer, *ratios)
    return ratios


def our_times(case_file: Path, peer_ms: float, options: argparse.Namespace) -> list[float]:
    repeats = min(max(3, int(options.seconds * 1e3 / peer_ms)), 200)
    return [dmlref_ms(options.dmlref, case_file, precision, options.threads, repeats) for precision in PRECISIONS]


def every_workload() -> Iterator[Workload]:
    for family in (elementwise, structured, spatial, regions):
        yield from with_variants(family.workloads())


def time_operators(options: argparse.Namespace) -> None:
    print_headings("workload", "reference ms", "fast ms", "PyTorch ms", "reference / PyTorch", "fast / PyTorch")
    ratios = []
    for workload in every_workload():
        if options.filter not in workload.name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            case_file = write_case(Path(folder), workload.case(Path(folder)))
            twin = workload.twin_call()
            peer_times = (median_ms(twin, options.seconds) for _ in range(options.rounds))
            ratios.append(compare(workload.name, [[*our_times(case_file, ms, options), ms] for ms in peer_times]))
    print_summary(ratios, 3)


def require_same_result(case_file: Path, expected: np.ndarray, options: argparse.Namespace) -> None:
    """Times mean something only if both sides compute the same model."""
    results = case_file.with_name("results.json")
    run_dmlref([options.dmlref, "run", case_file, "--out", results, "--npy"], "fast", options.threads)
    path = json.loads(results.read_text())["results"][0]["outputs"]["y"]["sourcePath"]
    difference = np.abs(np.load(case_file.parent / path).ravel() - expected.ravel()).max() / np.abs(expected).max()
    if not difference < 1e-4:
        raise RuntimeError(f"dmlref and ONNX Runtime differ by {difference:.1e} of the largest output")


def time_model(name: str, folder: Path, options: argparse.Namespace) -> list[float]:
    net = Network(folder)
    result = MODELS[name](net)
    case_file = write_case(folder, net.case(name, result))
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    # Its threads would otherwise go on spinning during dmlref's turn.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(net.onnx_model(result), settings, providers=["CPUExecutionProvider"])
    require_same_result(case_file, session.run(None, net.feeds)[0], options)
    peer_times = (median_ms(lambda: session.run(None, net.feeds), options.seconds) for _ in range(options.rounds))
    return compare(name, [[*our_times(case_file, ms, options), ms] for ms in peer_times])


def time_models(options: argparse.Namespace) -> None:
    print_headings("model", "reference ms", "fast ms", "ORT ms", "reference / ORT", "fast / ORT")
    ratios = []
    for name in MODELS:
        if options.filter in name:
            with tempfile.TemporaryDirectory() as folder:
                ratios.append(time_model(name, Path(folder), options))
    print_summary(ratios, 3)


SUITES = {"operators": time_operators, "models": time_models, "judging": time_judging}
