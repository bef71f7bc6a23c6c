"""dmlref generate, and the reference on the suites that it writes."""

import hashlib
import json

from harness import CommandTest

# Of the files of seed 1, joined in the order of their names. A change to a recipe, or to the types and ranks of the
# operator table, changes it. A change of compiler or platform must not.
SEED_1_SHA256 = "3391cef12040306234c797a122c1ae1f3bbc39cde0558bb6e2de787038ba0044"


class GenerateTest(CommandTest):
    def files(self, folder):
        return {path.name: path.read_bytes() for path in (self.folder / folder).glob("*.json")}

    def assert_all_pass(self, folder, **environment):
        cases = sum(len(json.loads(text)["cases"]) for text in self.files(folder).values())
        self.assertIn(f"{cases} passed, 0 failed, 0 skipped", self.dmlref("check", folder, environment=environment))

    def test_seed_1_is_the_same_everywhere_and_passes_in_both_precisions(self):
        output = self.dmlref("generate", "--quick", "--seed", 1, "--out", "suite")
        self.assertRegex(output, r"(\d{4}) of \1 +operator, tensor and type")
        self.assertNotIn("missed", output)
        files = self.files("suite")
        self.assertEqual(len(files), 177)
        self.assertEqual(hashlib.sha256(b"".join(files[name] for name in sorted(files))).hexdigest(), SEED_1_SHA256)
        self.assert_all_pass("suite")
        self.assert_all_pass("suite", DMLREF_PRECISION="fast")

    def test_another_seed_passes_on_the_baseline_target(self):
        self.dmlref("generate", "--quick", "--seed", 2**64 - 1, "--out", "suite", "--elements", 256)
        self.assert_all_pass("suite", DMLREF_SIMD="SCALAR")

    def test_no_sine_rests_on_the_rounding_of_a_huge_argument(self):
        for seed in range(1, 31):
            self.dmlref("generate", "--quick", "--seed", seed, "--out", "suite", "--operator", "ELEMENT_WISE_SIN")
        self.assert_all_pass("suite", DMLREF_PRECISION="fast")

    def test_an_operator_gets_the_same_cases_alone_and_with_others(self):
        self.dmlref("generate", "--quick", "--out", "one", "--operator", "gemm")
        self.dmlref("generate", "--quick", "--out", "more", "--operator", "Linear", "--operator", "DML_OPERATOR_TILE")
        self.assertEqual(set(self.files("more")), {"GEMM-seed1.json", "CONVOLUTION-seed1.json", "TILE-seed1.json"})
        self.assertEqual(self.files("one")["GEMM-seed1.json"], self.files("more")["GEMM-seed1.json"])

    def test_seeds_differ_and_can_share_a_folder(self):
        for seed in (3, 4):
            self.dmlref("generate", "--quick", "--seed", seed, "--out", "suite", "--operator", "gru")
        one, other = (json.loads(text)["cases"][0]["inputs"] for text in self.files("suite").values())
        self.assertNotEqual(one, other)
        self.assert_all_pass("suite")

    def test_count_and_elements(self):
        self.dmlref("generate", "--quick", "--out", "suite", "--operator", "ARGMAX", "--count", 40, "--elements", 50000)
        cases = self.read("suite/ARGMAX-seed1.json")["cases"]
        self.assertGreaterEqual(sum("error" not in case for case in cases), 40)
        self.assertTrue(list(self.folder.glob("suite/*/*.npy")))
        self.assert_all_pass("suite")

    def generated(self, *options):
        output = self.dmlref("generate", "--out", "suite", *options)
        self.assertNotIn("missed", output)
        return [case for text in self.files("suite").values() for case in json.loads(text)["cases"]]

    def test_the_default_suite_adds_sized_cases_to_the_quick_one_and_stores_equal_tensors_once(self):
        chosen = ["--operator", "ELEMENT_WISE_SIN", "--operator", "ELEMENT_WISE_COS"]
        quick = {case["name"] for case in self.generated("--quick", *chosen)}
        cases = self.generated(*chosen)
        self.assertLess(quick, {case["name"] for case in cases})
        for axis in range(4):
            sizes = [case["desc"]["InputTensor"]["Sizes"] for case in cases if "-long-" in case["name"]]
            self.assertGreater(max(size[axis] for size in sizes), 65536)
        stored = [case["inputs"]["InputTensor"] for case in cases if "inputs" in case]
        paths = [values["sourcePath"] for values in stored if isinstance(values, dict)]
        self.assertLess(len(set(paths)), 0.6 * len(paths))
        self.assert_all_pass("suite")
        self.assert_all_pass("suite", DMLREF_PRECISION="fast")

    def test_options_leave_out_what_a_backend_lacks(self):
        options = ["--type", "float16,UINT32", "--min-rank", 2, "--max-rank", 3, "--elements", 256]
        options += ["--no-strides", "--no-fusion", "--no-bindings", "--no-invalid"]
        names = ["GEMM", "CONVOLUTION", "GATHER", "REDUCE", "ELEMENT_WISE_EXP", "BATCH_NORMALIZATION"]
        cases = self.generated(*options, *(word for name in names for word in ("--operator", name)))
        self.assertEqual({case["name"].split("/")[0] for case in cases}, set(names))
        tensors = [value for case in cases for field, value in case["desc"].items() if field.endswith("Tensor")]
        self.assertEqual({tensor["DataType"] for tensor in tensors}, {"FLOAT16", "UINT32"})
        self.assertEqual({len(tensor["Sizes"]) for tensor in tensors}, {2, 3})
        self.assertEqual({key for tensor in tensors for key in tensor}, {"DataType", "Sizes"})
        self.assertLess(max(size for tensor in tensors for size in tensor["Sizes"]), 2048)
        keys = {key for case in cases for key in [*case, *case["desc"]]}
        self.assertFalse(keys & {"FusedActivation", "ScaleBias", "error", "inPlace", "bindingOffsets"})
        self.assert_all_pass("suite")

    def test_an_operator_without_cases_is_named(self):
        options = ["generate", "--quick", "--out", "suite", "--type", "FLOAT32", "--operator", "GATHER"]
        self.assertIn("no case of GATHER", self.dmlref(*options, status=2))
        self.assertIn("no case of GATHER", self.dmlref(*options, "--operator", "GEMM"))
        self.assertEqual(set(self.files("suite")), {"GEMM-seed1.json"})

    def test_bad_usage_writes_nothing(self):
        for arguments, message in [
            (["--operator", "GEM"], "did you mean GEMM"),
            (["--count", -1], "--count is -1"),
            (["--elements", 3], "--elements is 3"),
            (["--type", "FLOAT32,float"], '--type is "float"'),
            (["--max-rank", 9], "--max-rank is 9"),
            (["--min-rank", 5, "--max-rank", 4], "--min-rank is 5"),
            (["--seed", "one"], "--seed"),
            (["--seed", -1], "--seed"),
        ]:
            self.assertIn(message, self.dmlref("generate", "--quick", "--out", "suite", *arguments, status=2))
        self.assertFalse((self.folder / "suite").exists())
        self.write("file", "kept")
        self.assertIn("file", self.dmlref("generate", "--quick", "--out", "file", status=2))
        self.assertEqual((self.folder / "file").read_text(), "kept")
