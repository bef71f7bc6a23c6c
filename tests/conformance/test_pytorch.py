"""runners/pytorch on the CPU. DMLREF_TORCH_PYTHON names a Python that has PyTorch; without it these are skipped."""

import os
import shlex
import subprocess
import unittest

from harness import HERE, CommandTest

PYTHON = os.environ.get("DMLREF_TORCH_PYTHON", "")
RUNNER = [PYTHON, "-B", str(HERE.parents[1] / "runners" / "pytorch" / "runner.py")]


@unittest.skipUnless(PYTHON, "DMLREF_TORCH_PYTHON is not set")
class PyTorchTest(CommandTest):
    def test_a_generated_suite_passes(self):
        self.dmlref("generate", "--quick", "--seed", 5, "--out", "suite", "--elements", 256)
        # Some of PyTorch's float16 kernels also sum in float16.
        statuses = self.statuses("check", "suite", "--backend", shlex.join(RUNNER), "--profile", "half")
        passing = {name.split("/")[0] for name, status in statuses.items() if status == "pass"}
        self.assertGreaterEqual(len(passing), 130)

    def test_a_result_file_is_judged_later(self):
        self.dmlref("generate", "--quick", "--out", "suite", "--operator", "GEMM", "--elements", 20000)
        subprocess.run([*RUNNER, "suite", "--out", "results.json"], cwd=self.folder, check=True)
        statuses = self.statuses("compare", "suite", "results.json")
        self.assertEqual({status for name, status in statuses.items() if "invalid" not in name}, {"pass"})
