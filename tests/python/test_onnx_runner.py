"""`dmlref onnx runner`, with ONNX Runtime on the CPU."""

import re
import shlex
import sys

import numpy as np
import pytest
from onnx_models import cnn, decoder, encoder
from test_suites import command

import dmlref
from dmlref.onnx import OnnxRuntime, model_to_case, run_case

RUNNER = shlex.join([sys.executable, "-m", "dmlref.onnx", "runner"])
# docs/backends.md explains their failures.
FAULTY = re.compile(
    "ACTIVATION_PARAMETERIZED_RELU|AVERAGE_POOLING.?|FOLD|RNN|PADDING.?|RESAMPLE.?|.*QUANTIZE.*|.*_INTEGER.*"
    "|ELEMENT_WISE_(CLIP.?|ERF|MAX|MIN|MODULUS_TRUNCATE|SIGN)|MEAN_VARIANCE_NORMALIZATION.?"
)


def test_a_generated_suite_fails_only_where_onnx_runtime_is_known_to(tmp_path):
    dmlref.generate_suite(tmp_path / "suite", quick=True, seed=1, elements=256, no_fusion=True, no_invalid=True)
    _, report = command(tmp_path, "check", "suite", "--backend", RUNNER, "--shard", "1/2")
    passed = {row["operator"] for row in report["cases"] if row["status"] == "pass"}
    failed = [row for row in report["cases"] if row["status"] == "fail"]
    assert [row["name"] for row in failed if not FAULTY.fullmatch(row["operator"])] == []
    assert len(passed) >= 135


@pytest.mark.parametrize(
    ("operator", "fields", "right"),
    [
        ("ELEMENT_WISE_SIGN", {"InputTensor": np.int64([2179378846])}, [1]),
        (
            "PADDING1",
            {"InputTensor": np.float32([1, 2, 3]), "PaddingMode": "REFLECTION", "StartPadding": [3]},
            [2, 3, 2, 1, 2, 3],
        ),
        (
            "AVERAGE_POOLING",
            {
                "InputTensor": np.float32([[[[2, 4]]]]),
                "WindowSize": [1, 2],
                "StartPadding": [0, 1],
                "IncludePadding": True,
            },
            [1, 3],
        ),
    ],
)
def test_a_known_bug_fails_unless_this_version_has_mended_it(operator, fields, right):
    case = dmlref.operator_case(operator, **fields)
    try:
        outputs = run_case(case, OnnxRuntime())
    except RuntimeError as error:
        assert "Pad" in str(error)  # later versions refuse it
    else:
        assert case.judge(outputs).passed == (outputs["OutputTensor"].ravel().tolist() == right)


@pytest.mark.parametrize("build", [cnn, encoder, decoder])
def test_a_graph_survives_the_way_out_and_back(build):
    model, feeds = build()
    outputs, expected = run_case(model_to_case(model, feeds), OnnxRuntime()), OnnxRuntime()(model, feeds)
    for name, array in expected.items():
        np.testing.assert_allclose(outputs[name], array, atol=1e-4)
