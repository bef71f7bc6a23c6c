"""`dmlref probe` against runners whose arithmetic is planted."""

import importlib.util
import json
import re
import shlex
import sys
import unittest

from harness import HERE, CommandTest, tensor

HOPPER = {"block": 16, "unit_bits": 25, "truncates": True}
FLOAT8_UNIT = {"block": 32, "unit_bits": 13, "accumulator_bits": 13, "truncates": True}


def runner(**hardware):
    return shlex.join([sys.executable, str(HERE / "emulating_runner.py"), json.dumps(hardware)])


class ProbeTest(CommandTest):
    def probe(self, part, data_type, backend, status=0):
        """The rows of the one table, each by column, and the profile's declarations."""
        flags = ["--part", part, "--type", data_type, "--backend", backend, "--out", "probed.txt"]
        self.output = self.dmlref("probe", *flags, status=status)
        head, *rows = [re.split(" {2,}", line) for line in self.output.split("\n\n")[1].splitlines()]
        lines = (self.folder / "probed.txt").read_text().splitlines()
        return [dict(zip(head, row, strict=True)) for row in rows], [x for x in lines if x and not x.startswith("#")]


class ReferenceTest(ProbeTest):
    def test_the_reference_needs_no_allowance(self):
        output = self.dmlref("probe", "--out", "probed.txt")
        self.assertIn("\nProfile:\ndefault\n", output)
        self.assertNotIn("Not supported", output)
        self.assertRegex(output, r"FLOAT32 +GEMM of 256 +23 bits +52 bits, to nearest")
        self.assertRegex(output, r"ELEMENT_WISE_EXP +0.50 +0.50 +0.50")
        self.assertRegex(output, r"FLOAT8_E4M3FN .* to nearest +NaN")


@unittest.skipUnless(importlib.util.find_spec("numpy"), "needs NumPy")
class PlantedTest(ProbeTest):
    def assert_sum(self, data_type, hardware, allowances, **cells):
        with self.subTest(hardware):
            rows, profile = self.probe("sums", data_type, runner(**hardware))
            self.assertEqual({key: rows[0][key.replace("_", " ")] for key in cells}, cells)
            self.assertEqual(profile, [f"GEMM {data_type}: {allowances}" if allowances else "default"])

    def test_orders(self):
        plain = {"operands": "23 bits", "accumulator": "23 bits, to nearest", "subnormals": "kept"}
        self.assert_sum("FLOAT32", {}, "", order="in order", products="fused", **plain)
        self.assert_sum("FLOAT32", {"order": "backward", "fuses": False}, "", order="backwards", products="separate")
        self.assert_sum("FLOAT32", {"lanes": 8, "flushes": True}, "", order="8 lanes", subnormals="flushed")
        self.assert_sum("FLOAT16", {"order": "tree"}, "", order="tree", products="exact", output="to nearest")

    def test_operands(self):
        tf32 = {"operand_bits": 10, "truncates_operands": True, **HOPPER, "block": 8}
        self.assert_sum("FLOAT32", tf32, "operands=tf32", operands="10 bits, toward zero", order="8 at once, in order")
        half = {"operand_bits": 10, "operand_range": 65504}
        self.assert_sum("FLOAT32", half, "operands=float16", operands="10 bits, to nearest")
        self.assert_sum("FLOAT32", {"operand_bits": 10, "splits_operands": True}, "operands=tf32x3")

    def test_accumulators(self):
        self.assert_sum("FLOAT16", HOPPER, "", accumulator="23 bits, toward zero", order="16 at once, in order")
        narrow = {"accumulator_bits": 10, "partial_bits": 10}
        self.assert_sum("FLOAT16", narrow, "accumulator=float16", accumulator="10 bits, to nearest")
        split = {"run": 128, "partial_bits": 7, "longest": 4096}
        self.assert_sum("BFLOAT16", split, "partials=bfloat16", partial_sums="7 bits, to nearest")
        self.assert_sum("BFLOAT16", {"truncates_output": True}, "truncation", output="toward zero")
        self.assert_sum("FLOAT8_E4M3FN", FLOAT8_UNIT, "accumulator=float8-unit", partial_sums="the same")
        self.assert_sum("FLOAT8_E4M3FN", {**FLOAT8_UNIT, "run": 256}, "accumulator=float8-unit")
        self.assert_sum(
            "FLOAT8_E4M3FN",
            {**FLOAT8_UNIT, "run": 128},
            "accumulator=float8-runs",
            accumulator="13 bits, toward zero",
            partial_sums="23 bits, to nearest",
        )

    def test_algorithms(self):
        operators = ["CONVOLUTION", "MEAN_VARIANCE_NORMALIZATION1", "RESAMPLE1"]
        rows, profile = self.probe("algorithms", "FLOAT32", runner(operators=operators))
        self.assertEqual([row["FLOAT32"] for row in rows], ["direct", "direct", "stable variance", "float weights"])
        self.assertEqual(profile, ["default"])
        for planted, allowance in {"2": "winograd=2", "4": "winograd=4", "6": "winograd=6", "fft": "fft"}.items():
            _, profile = self.probe("algorithms", "FLOAT32", runner(operators=operators[:1], convolution=planted))
            self.assertEqual(profile, [f"CONVOLUTION FLOAT32: {allowance}"])
        rows, profile = self.probe("algorithms", "FLOAT16", runner(operators=operators[1:], one_pass=1, weight_bits=8))
        self.assertEqual([row["FLOAT16"] for row in rows], ["one-pass variance", "weights of 8 bits"])
        self.assertEqual([line.split(": ")[1] for line in profile], ["one-pass-variance", "fixed-point-weights"])

    def test_a_transform_that_only_wide_layers_use_is_not_taken_for_a_short_accumulator(self):
        backend = runner(operators=["CONVOLUTION", "GEMM"], convolution="4", least_channels=100)
        self.assertEqual(self.probe("sums", "FLOAT32", backend)[1], ["default"])
        rows, profile = self.probe("algorithms", "FLOAT32", backend)
        self.assertEqual([row["FLOAT32"] for row in rows], ["direct", "Winograd 4x4"])
        self.assertEqual(profile, ["CONVOLUTION FLOAT32: winograd=4"])

    def test_an_exponent_in_the_tensors_type(self):
        for bits, declared in {23: "default", 10: "ELEMENT_WISE_CONSTANT_POW FLOAT16: steps=float16"}.items():
            backend = runner(operators=["ELEMENT_WISE_CONSTANT_POW"], operand_bits=bits)
            self.assertEqual(self.probe("functions", "FLOAT16", backend)[1], [declared])

    def test_elements_and_functions(self):
        rows, profile = self.probe("elements", "BFLOAT16", runner(operators=["CAST"], truncates_output=True))
        self.assertEqual([rows[0]["CAST from FLOAT32"], rows[0]["its overflow"]], ["toward zero", "saturates"])
        self.assertEqual(profile, ["CAST BFLOAT16: truncation"])
        backend = runner(operators=["ELEMENT_WISE_EXP", "ACTIVATION_GELU"], tanh_gelu=True)
        rows, profile = self.probe("functions", "FLOAT32", backend)
        # A relative error of 2^-22 is 2 to 4 ULP, and the rounding adds up to a half.
        self.assertTrue(4 < float(rows[0]["FLOAT32"]) <= 4.5, rows)
        self.assertEqual(profile, ["FLOAT32: tanh-gelu"])

    def test_the_file_passes_the_backend_and_fails_its_bug(self):
        import numpy as np

        factors = np.random.default_rng(1).uniform(0, 2, (2, 16 * 512)).tolist()
        factor = tensor([1, 1, 16, 512], "FLOAT8_E4M3FN")
        desc = {"ATensor": factor, "BTensor": factor, "OutputTensor": tensor([1, 1, 16, 16])}
        desc |= {"TransA": "NONE", "TransB": "TRANSPOSE", "Alpha": 1, "Beta": 0}
        inputs = dict(zip(("ATensor", "BTensor"), factors, strict=True))
        cases = self.cases({"name": "product", "type": "GEMM", "desc": desc, "inputs": inputs})
        sound, faulty = runner(**FLOAT8_UNIT), runner(**FLOAT8_UNIT, drops_tail=True)
        self.probe("sums", "FLOAT8_E4M3FN", sound)
        self.dmlref("check", cases, "--backend", sound, status=1)
        self.dmlref("check", cases, "--backend", sound, "--profile", "probed.txt")
        self.dmlref("check", cases, "--backend", faulty, "--profile", "probed.txt", status=1)

    def test_a_bug_is_no_allowance(self):
        rows, profile = self.probe("sums", "FLOAT32", runner(operand_bits=10, drops_tail=True, longest=4096), status=1)
        self.assertEqual(([row["declared"] for row in rows], profile), (["WRONG"] * 2, ["default"]))
        self.assertIn("no known shortcut", self.output)

    def test_nothing_measured_leaves_an_earlier_file(self):
        self.write("probed.txt", "tf32")
        for backend, words in {runner(operators=[]): "Not supported", runner(crashes=True): "FAULT"}.items():
            flags = ["--type", "FLOAT32", "--part", "sums", "--backend", backend, "--out", "probed.txt"]
            self.assert_says(self.dmlref("probe", *flags, status=2), words, "nothing was measured")
        self.assertEqual((self.folder / "probed.txt").read_text(), "tf32")


if __name__ == "__main__":
    unittest.main()
