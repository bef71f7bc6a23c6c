"""The extension types and products of mixed types, through the command."""

import json
import shlex
import unittest

from harness import PROGRAM, CommandTest, copy_case, tensor

try:
    import numpy as np
except ImportError:
    np = None

needs_numpy = unittest.skipIf(np is None, "needs NumPy")

# Each pair is a number and its rounding, by the formats' definitions: two ties, an overflow, half of the least number.
ROUNDINGS = {
    "BFLOAT16": [(257, 256), (259, 260), (3.4e38, "inf"), (2.0**-134, 0), (-3.14, -3.140625)],
    "FLOAT8_E4M3FN": [(17, 16), (19, 20), (465, "nan"), (2.0**-10, 0), (464, 448), (-0.3, -0.3125)],
    "FLOAT8_E5M2": [(9, 8), (11, 12), (61440, "inf"), (2.0**-17, 0), (-0.3, -0.3125)],
}


def product(a_type, b_type, output_type, name="product", **more):
    return {
        "name": name,
        "type": "GEMM",
        "desc": {
            "ATensor": tensor([1, 3], a_type),
            "BTensor": tensor([3, 1], b_type),
            "OutputTensor": tensor([1, 1], output_type),
            **{"TransA": "NONE", "TransB": "NONE", "Alpha": 1, "Beta": 0},
        },
        **more,
    }


# 16 * 16 + 1.5 * 2 + 0.5 * 0.5 = 259.25, which is 260 in bfloat16.
FACTORS = {"ATensor": [16, 1.5, 0.5], "BTensor": [16, 2, 0.5]}


class TypesTest(CommandTest):
    def test_listed_values_are_rounded_to_nearest_even(self):
        for data_type, pairs in ROUNDINGS.items():
            given, rounded = map(list, zip(*pairs, strict=True))
            self.assertEqual(self.output_of(self.cases(copy_case(given, data_type))), rounded)

    @needs_numpy
    def test_npy_files_hold_float32_both_ways(self):
        for data_type, pairs in ROUNDINGS.items():
            given, rounded = np.array(pairs, dtype=np.float64).astype(np.float32).T
            np.save(self.folder / "x.npy", given)
            case = copy_case({"sourcePath": "x.npy"}, data_type, [len(pairs)])
            self.dmlref("run", self.cases(case), "--out", "out.json", "--npy")
            written = np.load(
                self.folder / self.read("out.json")["results"][0]["outputs"]["OutputTensor"]["sourcePath"]
            )
            self.assertEqual(written.dtype, np.float32)
            np.testing.assert_array_equal(written, rounded)

    @needs_numpy
    def test_raw_bits_are_not_taken_for_numbers(self):
        for dtype, data_type in [("u2", "BFLOAT16"), ("i2", "BFLOAT16"), ("V2", "BFLOAT16"), ("u1", "FLOAT8_E5M2")]:
            np.save(self.folder / "x.npy", np.zeros(2, dtype))
            case = copy_case({"sourcePath": "x.npy"}, data_type, [2], expected={"OutputTensor": [0, 0]})
            self.assert_says(self.dmlref("check", self.cases(case), status=2), "x.npy", "as float32")

    def test_products_mix_types_unless_the_case_asks_what_directml_refuses(self):
        cases = self.cases(
            product("FLOAT32", "FLOAT16", "FLOAT32", "weights", inputs=FACTORS, expected={"OutputTensor": [259.25]}),
            product("FLOAT8_E4M3FN", "FLOAT8_E5M2", "BFLOAT16", inputs=FACTORS, expected={"OutputTensor": [260]}),
            product("FLOAT32", "FLOAT16", "FLOAT32", "refused-mix", error="E_INVALIDARG"),
            product("BFLOAT16", "BFLOAT16", "BFLOAT16", "refused-type", error="E_INVALIDARG"),
        )
        for backend in ("reference", shlex.join([PROGRAM, "serve"])):
            self.dmlref("run", cases, "--backend", backend, "--out", "out.json")
            weights, float8, *refused = self.read("out.json")["results"]
            self.assertEqual([weights["outputs"], float8["outputs"]], [{"OutputTensor": [x]} for x in (259.25, 260)])
            self.assertEqual([result["error"] for result in refused], ["E_INVALIDARG"] * 2)
        self.assertEqual(set(self.statuses("check", cases).values()), {"pass"})

    def generated(self, *flags):
        """The types of the tensors of each valid case, after the reference has passed them all."""
        self.dmlref("generate", "--quick", "--elements", 256, "--out", "suite", *flags)
        self.assertEqual(set(self.statuses("check", "suite").values()), {"pass"})
        cases = [case for path in self.folder.glob("suite/*.json") for case in self.read(path)["cases"]]
        return {
            tuple(field["DataType"] for field in case["desc"].values() if isinstance(field, dict) and "Sizes" in field)
            for case in cases
            if "error" not in case
        }

    def test_generate_draws_them_on_request(self):
        types = self.generated("--type", "bfloat16", "--operator", "reduction", "--operator", "normalization")
        self.assertEqual({name for names in types for name in names}, {"BFLOAT16"})

    def test_generate_widens_float8_products(self):
        types = self.generated("--type", "FLOAT8_E4M3FN,FLOAT8_E5M2,BFLOAT16", "--operator", "GEMM")
        self.assertLessEqual(
            {("FLOAT8_E4M3FN", "BFLOAT16"), ("FLOAT8_E5M2", "BFLOAT16")}, {(t[0], t[-1]) for t in types}
        )

    def test_generate_mixes_directmls_types_on_request(self):
        self.assertEqual({len(set(names)) for names in self.generated("--operator", "linear")}, {1})
        types = self.generated("--operator", "linear", "--mixed-types")
        self.assertIn(("FLOAT32", "FLOAT16"), {names[:2] for names in types})

    def test_spec_marks_the_extensions(self):
        self.assert_says(" ".join(self.dmlref("spec", "gemm").split()), "Extensions of dmlref", "differ in type")
        gemm, add = json.loads(self.dmlref("spec", "gemm", "element_wise_add", "--json"))["operators"]
        self.assertEqual(gemm["fields"][0]["types"], ["FLOAT32", "FLOAT16"])
        self.assertEqual(gemm["fields"][0]["extensionTypes"], list(ROUNDINGS))
        self.assertEqual([gemm["extensionMixesTypes"], add["extensionMixesTypes"]], [True, False])
        self.assertNotIn("BFLOAT16", self.dmlref("spec", "gemm", "--lang", "rust"))


if __name__ == "__main__":
    unittest.main()
