"""runners/pytorch on the CPU."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import onnx_models
from test_suites import command

import dmlref
from dmlref.onnx import model_to_case

RUNNER = [sys.executable, str(Path(__file__).parents[2] / "runners" / "pytorch" / "runner.py")]


def test_a_generated_suite_passes(tmp_path):
    dmlref.generate_suite(tmp_path / "suite", quick=True, seed=5, elements=256)
    # Some of PyTorch's float16 kernels also sum in float16.
    _, report = command(tmp_path, "check", "suite", "--backend", shlex.join(RUNNER), "--profile", "half")
    assert [row for row in report["cases"] if row["status"] == "fail"] == []
    assert len({row["operator"] for row in report["cases"] if row["status"] == "pass"}) >= 130


def test_graphs_and_converted_models_run_node_by_node(tmp_path):
    dmlref.generate_suite(tmp_path / "suite", operator="GRAPH", count=4)
    for make in (onnx_models.cnn, onnx_models.encoder, onnx_models.decoder):
        model_to_case(*make(), name=make.__name__).save(tmp_path / "suite" / f"{make.__name__}.json")
    _, report = command(tmp_path, "check", "suite", "--backend", shlex.join(RUNNER))
    statuses = {row["name"]: row["status"] for row in report["cases"] if "random" not in row["name"]}
    assert set(statuses.values()) == {"pass"} and {"cnn", "encoder", "decoder"} < set(statuses)
    assert "fail" not in {row["status"] for row in report["cases"]}


def test_a_result_file_is_written_without_the_native_parts(tmp_path):
    dmlref.generate_suite(tmp_path / "suite", quick=True, operator="GEMM", elements=20000)
    bare = os.environ | {"PYTHONPATH": "", "DMLREF_BUILD_DIR": str(tmp_path)}
    subprocess.run([*RUNNER, "suite", "--out", "results.json"], cwd=tmp_path, env=bare, check=True)
    _, report = command(tmp_path, "compare", "suite", "results.json")
    assert {row["status"] for row in report["cases"] if "invalid" not in row["name"]} == {"pass"}
