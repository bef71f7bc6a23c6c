"""`dmlref spec`, the reference that it renders, and the ctypes example."""

import json
import math
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from program import DMLREF, ROOT, output_of, spec


def gru_example():
    """The two states of GRU's example, by ONNX's equations."""
    states = [0.0]
    for x in (1, 2):
        h = states[-1]
        z, r = (1 / (1 + math.exp(-gate)) for gate in (0.5 * x + h, -0.5 * x + 0.25 * h))
        states.append((1 - z) * math.tanh(x - r * h) + z * h)
    return states[1:]


class SpecTest(unittest.TestCase):
    def test_names(self):
        for typed, name in {
            "gru": "GRU",
            "DML_OPERATOR_GRU": "GRU",
            "DML_GRU_OPERATOR_DESC": "GRU",
            "scatter": "SCATTER_ELEMENTS",
            "hard_swish": "ACTIVATION_HARD_SWISH",
            "ConvTranspose": "CONVOLUTION",
            "concat": "JOIN",
            "com.microsoft.GroupQueryAttention": "MULTIHEAD_ATTENTION1",
            "QLinearAdd": "ELEMENT_WISE_QUANTIZED_LINEAR_ADD",
            "silu": "ACTIVATION_SWISH",
            "rms_norm": "MEAN_VARIANCE_NORMALIZATION2",
            "torch.nn.AvgPool2d": "AVERAGE_POOLING1",
            "sdpa": "MULTIHEAD_ATTENTION",
            "aten::_softmax.default": "ACTIVATION_SOFTMAX1",
            "torch.ops.aten.add.Tensor": "ELEMENT_WISE_ADD",
            "lesserOrEqual": "ELEMENT_WISE_LOGICAL_LESS_THAN_OR_EQUAL",
            "gather": "GATHER",
            "torch.gather": "GATHER_ELEMENTS",
            "F.linear": "GEMM",
            "webnn.linear": "ACTIVATION_LINEAR",
        }.items():
            self.assertEqual(json.loads(spec(typed, "--json"))["name"], name)
        self.assertIn("See also: MAX_POOLING1, MAX_POOLING2", spec("MaxPool"))

    def test_a_foreign_name_comes_with_its_fields_and_its_other_meanings(self):
        self.assertIn("PyTorch silu: SigmoidInputScale = 1.", spec("silu"))
        self.assertIn("For PyTorch's gather, see GATHER_ELEMENTS.", spec("gather"))
        (swish, _) = json.loads(spec("silu", "--json"))["equivalents"]
        self.assertEqual(swish, {"PyTorch": ["silu"], "fields": "SigmoidInputScale = 1."})

    def test_search_needs_every_word(self):
        found = json.loads(spec("--search", "PEEPHOLE  clip", "--json"))["found"]
        self.assertEqual([row["name"] for row in found], ["LSTM"])
        self.assertIn("TOP_K1", spec("--search", "stable", "sort"))

    def test_mistakes(self):
        for arguments, message in {
            ("gemmm",): "did you mean GEMM?",
            ("ReduceSumm",): "did you mean ReduceSum?",
            ("torch.rms_nrom",): "did you mean rms_norm?",
            ("--search", "peephole convolution"): "no operator's text holds all",
            ("",): 'there is no operator ""',
            ("gru", "--lang", "rusty"): "did you mean rust?",
            ("gru", "--lang", "go", "--json"): "only one of",
            ("gru", "--markdown", "unused"): "takes no name",
        }.items():
            result = subprocess.run([DMLREF, "spec", *arguments], capture_output=True, text=True, check=False)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(message, result.stderr)

    def test_page(self):
        page = " ".join(spec("gru").split())
        for expected in [
            "since feature level 1_0",
            "DML_GRU_OPERATOR_DESC, 88 bytes",
            "h = (1 - z) * n + z * h",
            "input 5 SequenceLengthsTensor 4 UINT32",
            "output 1 OutputSingleTensor",
            "Not in place",
            "ActivationDescs takes ACTIVATION_ELU",
            "Error bound",
            "not documented by Microsoft",
            "CC BY 4.0",
            *(f"{state:.6g}" for state in gru_example()),
        ]:
            self.assertIn(expected, page)

    def test_every_operator_is_listed_and_its_example_is_a_case(self):
        operators = json.loads(spec("--json"))["operators"]
        self.assertEqual(len(operators), 177)
        self.assertLessEqual({operator["name"] for operator in operators}, set(spec().split()))
        with tempfile.TemporaryDirectory() as folder:
            cases = Path(folder, "examples.json")
            cases.write_text(json.dumps({"format": "dmlref-cases/1", "cases": [op["example"] for op in operators]}))
            output_of(DMLREF, "check", cases)

    def test_reference_is_current(self):
        def pages(folder):
            return {path.name: path.read_text(encoding="utf-8") for path in Path(folder).iterdir()}

        with tempfile.TemporaryDirectory() as folder:
            spec("--markdown", folder)
            stale = {name for name, _ in pages(folder).items() ^ pages(ROOT / "docs/operators").items()}
        self.assertFalse(stale, "run: build/bin/dmlref spec --markdown docs/operators")


class ExampleTest(unittest.TestCase):
    def test_ctypes_example(self):
        libraries = os.environ.get("LIBRARIES", ROOT / "build/lib")
        example = ROOT / "examples/ctypes/run_operators.py"
        lines = output_of(sys.executable, example, DMLREF, libraries, env=os.environ | {"DMLREF_DEBUG": "fatal"})
        results = {name: json.loads(values) for name, values in (line.split(":") for line in lines.splitlines())}
        self.assertEqual(results["BATCH_NORMALIZATION"], [-1, 3, 3, 7])
        for actual, expected in zip(results["GRU"], gru_example(), strict=True):
            self.assertAlmostEqual(actual, expected, places=6)


if __name__ == "__main__":
    unittest.main()
