"""The third verdict, the figures of every verdict, and declared arithmetic."""

import json
import shlex
import struct
from xml.etree import ElementTree

from harness import CommandTest, add_case, copy_case, result, runner, tensor


def cut_to_tf32(value):
    (bits,) = struct.unpack("<I", struct.pack("<f", value))
    return struct.unpack("<f", struct.pack("<I", (bits + 0x1000) & ~0x1FFF))[0]


def product_case(name):
    """A column times a row, with the result of a backend that rounds both to TF32."""
    column, row = [1 + k / 97 for k in range(16)], [1 + k / 89 for k in range(16)]
    desc = {"ATensor": tensor([1, 1, 16, 1]), "BTensor": tensor([1, 1, 1, 16]), "OutputTensor": tensor([1, 1, 16, 16])}
    desc |= {"TransA": "NONE", "TransB": "NONE", "Alpha": 1, "Beta": 0}
    case = {"name": name, "type": "GEMM", "desc": desc, "inputs": {"ATensor": column, "BTensor": row}}
    return case, result(name, [cut_to_tf32(a) * cut_to_tf32(b) for a in column for b in row])


class Declarations(CommandTest):
    def setUp(self):
        super().setUp()
        case, self.result = product_case("product")
        self.compare = ["compare", self.cases(case), self.results(self.result)]

    def test_a_preset_a_list_or_a_file(self):
        self.write("mine.txt", "\ufeff# our kernels\r\nGEMM FLOAT32: operands=tf32\r\n")
        self.write("other.txt", "CONVOLUTION: operands=tf32")
        for profile, status in [
            ("TF32", 0),
            ("one-pass-variance, operands=tf32", 0),
            ("mine.txt", 0),
            ("other.txt", 1),
        ]:
            row = self.rows(*self.compare, "--profile", profile, status=status)["product"]
            self.assertEqual("operands=tf32" in row["arithmetic"], status == 0)
        self.assertEqual(self.read("report.json")["profile"], "CONVOLUTION: operands=tf32")
        self.assertIn("--profile other.txt", row["repeat"])

    def test_a_bad_one_is_bad_usage(self):
        self.write("bad.txt", "tf32\nGEMM: winnograd")
        for profile, message in [("bad.txt", "bad.txt: A word in line 2"), ("gone.txt", "gone.txt: cannot be read")]:
            self.assertIn(message, self.dmlref(*self.compare, "--profile", profile, status=2))
        self.assertIn("declares", self.dmlref("check", self.cases(add_case()), *runner(profile="fast"), status=2))

    def test_the_suggestion_makes_the_run_pass(self):
        output = self.dmlref(*self.compare, "--report", "r.json", status=1)
        report = self.read("r.json")
        self.assertIn("--profile " + shlex.quote(report["suggested_profile"]), output)
        self.assertTrue(report["suggested_profile"].startswith("GEMM FLOAT32: "))
        self.dmlref(*self.compare, "--profile", report["suggested_profile"])
        self.dmlref(*self.compare, "--profile", report["cases"][0]["passes_under"])

    def test_a_logic_bug_gets_none(self):
        self.result["outputs"]["OutputTensor"][5] = 0
        self.results(self.result)
        self.assertNotIn("passes_under", self.rows(*self.compare, status=1)["product"])
        self.assertNotIn("suggested_profile", self.read("report.json"))

    def test_a_runner_declares_its_own_and_the_flag_overrides_it(self):
        cases = self.cases(add_case())
        for flags, profile in [([], "operands=tf32"), (["--profile", "default"], "default")]:
            self.rows("check", cases, *runner(profile="tf32"), *flags)
            self.assertEqual(self.read("report.json")["profile"], profile)
        self.dmlref("run", cases, *runner(profile="tf32"), "--out", "out.json")
        self.assertIn("profile tf32, the backend's own", self.dmlref("compare", cases, "out.json"))

    def test_the_summary_owns_up_to_the_flag_of_a_case(self):
        case = add_case(expected=None, executionFlags="ALLOW_HALF_PRECISION_COMPUTATION")
        self.assertIn("half for 1 case with ALLOW_HALF_PRECISION", self.dmlref("check", self.cases(case)))


class Figures(CommandTest):
    def test_a_pass_has_them_everywhere(self):
        exp = {**copy_case([1, 2, 3, 4], expected={"OutputTensor": [None] * 1 + [0] * 3}), "type": "ELEMENT_WISE_EXP"}
        cases = self.cases({**exp, "tolerance": {}})
        self.dmlref("run", cases, "--out", "out.json")
        output = self.dmlref(
            "compare", cases, "out.json", "--verbose", *(f"--report=r.{e}" for e in ("json", "xml", "html"))
        )
        row = self.read("r.json")["cases"][0]
        self.assertEqual((row["arithmetic"], row["unconstrained_share"], row["estimated"]), ("default", 0.25, False))
        self.assertTrue(1e-8 < row["resolution"] < 1e-5, row)
        self.assertIn("PASS copy: arithmetic: default; unconstrained: 25%; resolution: ", output)
        self.assertIn('name="unconstrained_share" value="0.25"', (self.folder / "r.xml").read_text())
        self.assertIn("<td>25%</td>", (self.folder / "r.html").read_text())

    def test_a_tolerance_has_a_resolution_too(self):
        case = copy_case([2, -2], expected={"OutputTensor": [2, -2]}, tolerance={"abs": 0.5})
        self.assertAlmostEqual(self.rows("check", self.cases(case))["copy"]["resolution"], 0.25)


class Inconclusive(CommandTest):
    def setUp(self):
        super().setUp()
        desc = dict.fromkeys(add_case()["desc"], tensor([4], "INT32"))
        inputs = {"ATensor": [1, 2, 3, 4], "BTensor": [0] * 4}
        self.undefined = {"name": "by zero", "type": "ELEMENT_WISE_DIVIDE", "desc": desc, "inputs": inputs}

    def compare(self, added):
        results = self.results(result("by zero", [7] * 4), result("add", added))
        return ["compare", self.cases(self.undefined, add_case()), results]

    def test_exit_statuses(self):
        right = self.compare([11, 22, 33, 44])
        self.assert_says(self.dmlref(*right, status=3), "INCONCLUSIVE by zero", "1 passed", "1 inconclusive")
        self.dmlref(*right, "--allow-inconclusive")
        self.dmlref(*right, "--known-failures", self.write("known.txt", "*"), status=3)
        self.dmlref(*right, "--allow-inconclusive", "--min-passed", "100%", status=1)
        self.dmlref(*self.compare([0] * 4), "--allow-inconclusive", status=1)
        self.dmlref("check", self.cases(self.undefined), status=3)

    def test_dispatch(self):
        self.dmlref("export", self.cases(self.undefined), "--out", "models")
        dispatch = ["dispatch", "models/by-zero.json", "--backend", "reference"]
        self.assertIn("inconclusive", self.dmlref(*dispatch, status=3))
        self.dmlref(*dispatch, "--allow-inconclusive")

    def test_reports(self):
        arguments = [*self.compare([11, 22, 33, 44]), "--report", "r.xml", "--report", "r.html"]
        for flags, status, tag in [([], 3, "error"), (["--allow-inconclusive"], 0, "skipped")]:
            row = self.rows(*arguments, *flags, status=status)["by zero"]
            self.assertEqual((row["status"], row["unconstrained_share"]), ("inconclusive", 1), json.dumps(row))
            self.assertEqual(self.read("report.json")["summary"]["inconclusive"], 1)
            suite = ElementTree.parse(self.folder / "r.xml").find("testsuite")
            self.assertEqual(suite.find(f"testcase/{tag}").get("message"), "inconclusive: " + row["message"])
            self.assertEqual(suite.get("errors" if tag == "error" else tag), "1")
        self.assertIn('<section class="inconclusive"', (self.folder / "r.html").read_text())
