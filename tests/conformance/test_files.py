"""Files as users save them, bad files, and limits."""

import io
import math
import resource
import struct
import subprocess
import unittest

from harness import PROGRAM, CommandTest, add_case, cases_text, copy_case, limited, tensor

try:
    import numpy as np
except ImportError:
    np = None


class Numbers(CommandTest):
    def copied(self, values, data_type, **more):
        return self.output_of(self.cases(copy_case(values, data_type, **more)))

    def test_every_float16_survives(self):
        values = [value for value in struct.unpack("<65536e", struct.pack("<65536H", *range(65536))) if value == value]
        copied = [float(value) for value in self.copied(values, "FLOAT16")]
        self.assertEqual(struct.pack(f"<{len(values)}e", *copied), struct.pack(f"<{len(values)}e", *values))

    def test_a_decimal_is_rounded_once(self):
        self.assertEqual(self.copied([1 + 2**-11, 1 + 2**-11 + 2**-40, 65520], "FLOAT16"), [1, 1.0009766, "inf"])
        self.assertEqual(self.copied([2**60 + 2**36 + 1], "FLOAT32"), [1.1529216e18])

    def test_float32_and_float64_survive(self):
        # The shortest decimal of the first becomes its neighbour when it is read through a double.
        singles = struct.pack("<4I", 0x15AE43FD, 1, 0x7F7FFFFF, 0x3DCCCCCD)
        self.assertEqual(struct.pack("<4f", *self.copied(struct.unpack("<4f", singles), "FLOAT32")), singles)
        doubles = [5e-324, 0.1 + 0.2, 1.7976931348623157e308]
        self.assertEqual(self.copied(doubles, "FLOAT64"), doubles)

    def test_negative_zero_survives(self):
        text = cases_text(copy_case([-0.0, 777, 0])).replace("777", "-0")
        self.assertEqual([math.copysign(1, zero) for zero in self.output_of(self.write("c.json", text))], [-1, -1, 1])

    def test_64_bit_integers_survive(self):
        for data_type, values in (("UINT64", [2**64 - 1, 2**53 + 1]), ("INT64", [-(2**63), 2**63 - 1])):
            self.assertEqual(self.copied(values, data_type), values)
            self.assertEqual(self.copied(list(map(str, values)), data_type), values)
            fill = {"OutputTensor": tensor([1], data_type), "ValueDataType": data_type, "Value": values[0]}
            cases = self.cases({"name": "fill", "type": "FILL_VALUE_CONSTANT", "desc": fill})
            self.assertEqual(self.output_of(cases), values[:1])

    def test_sequences(self):
        self.assertEqual(self.copied({"valueCount": 2, "value": "-inf"}, "FLOAT32", sizes=[2]), ["-inf"] * 2)
        falling = {"valueCount": 2, "valueStart": 2**64 - 1, "valueDelta": -2}
        self.assertEqual(self.copied(falling, "UINT64", sizes=[2]), [2**64 - 1, 2**64 - 3])


class Dialects(CommandTest):
    def test_each_reads_like_a_clean_file(self):
        name = 'NaN, ] // "/*'
        clean = cases_text(copy_case(["nan", "-inf", 1.5], name=name))
        for variant in [
            "\ufeff" + clean,
            clean.replace("\n", "\r\n"),
            "// it's \"a comment\n" + clean.replace("1.5", "1.5 /* one, ] */"),
            clean.replace("1.5", "1.5, // last").replace("\n}", ",\n}"),
            clean.replace('"nan"', "NaN").replace('"-inf"', "-Infinity"),
            clean.replace("FLOAT32", "float32").replace("DML_OPERATOR_ELEMENT_WISE_IDENTITY", "element_wise_identity"),
            clean.replace("FLOAT32", "DML_TENSOR_DATA_TYPE_FLOAT32"),
        ]:
            with self.subTest(variant):
                self.assertEqual(self.output_of(self.write("c.json", variant)), ["nan", "-inf", 1.5])
                self.assertEqual(self.read("out.json")["results"][0]["name"], name)

    def test_a_broken_file_is_named_and_the_others_still_run(self):
        clean = cases_text(add_case("other"))
        for text, message in [
            (clean[:-30], "line"),
            ("", "not JSON"),
            (clean.encode("utf-16"), "UTF-16"),
            (clean.replace("cases/1", "cases/2"), "dmlref-cases/1"),
            (clean.replace('"ulp": 0', '"ulp": 0, "ulp": 9'), "cases[0].tolerance.ulp is given twice"),
            ("[" * 1_000_000, "at most 64 deep"),
        ]:
            with self.subTest(message):
                output = self.dmlref("check", self.write("bad.json", text), self.cases(add_case()), status=2)
                self.assert_says(output, "bad.json", message, "1 passed")


class BadCases(CommandTest):
    def test_each_fails_alone_with_its_place_and_rule(self):
        def with_a(**members):
            return add_case(desc={**add_case()["desc"], "ATensor": {**tensor([2, 2]), **members}})

        tile = {**copy_case([1]), "type": "TILE"}
        tile["desc"].update(RepeatsCount=1, Repeats=[1, 2])
        table = {
            "tolerence is an unknown key; did you mean tolerance?": add_case(tolerence={}),
            "no such operator; did you mean ELEMENT_WISE_ADD or": add_case(type="DML_OPERATOR_ELEMENT_WISE_ADDD"),
            "desc.ATensor.Size is an unknown key; did you mean Sizes?": with_a(Size=[4]),
            "did you mean FLOAT32?": with_a(DataType="FLAOT32"),
            "desc.ATensor.Sizes[1] is -2": with_a(Sizes=[2, -2]),
            "as long as Sizes": with_a(Strides=[1]),
            "inputs.ATensor: it has 4 elements: a buffer with Sizes [2, 2] and Strides [0, 1] has 2": with_a(
                Strides=[0, 1]
            ),
            "inputs.BTensor is missing": add_case(inputs={"ATensor": [1, 2, 3, 4]}),
            "did you mean OutputTensor?": add_case(expected={"Outputtensor": [1]}),
            "inputs.InputTensor[1] is 256: UINT8 holds whole numbers from 0 to 255": copy_case([1, 256], "UINT8"),
            "without a point or an exponent": copy_case([1e18], "INT64"),
            'inputs.InputTensor[0] is "1,5"': copy_case(["1,5"]),
            "absent.npy: cannot be read": copy_case({"sourcePath": "absent.npy"}, sizes=[1]),
            "desc.Alpha is missing": {**copy_case([1]), "type": "ACTIVATION_ELU"},
            "RepeatsCount is 1": tile,
            "multiple of 16": add_case(bindingOffsets={"ATensor": 4}),
            "did you mean E_INVALIDARG?": add_case(expected=None, error="E_INVALID_ARG"),
        }
        cases = [{**case, "name": f"bad{number}"} for number, case in enumerate(table.values())]
        rows = self.rows("check", self.cases(*cases, 7, add_case(), add_case()), status=1)
        for number, message in enumerate(table):
            self.assert_says(rows[f"bad{number}"]["message"], f"cases.json: case bad{number}:", message)
        self.assertIn("earlier case", rows["add"]["message"])
        summary = self.read("report.json")["summary"]
        self.assertEqual((summary["passed"], summary["failed"]), (1, len(table) + 2))

    def test_run_writes_the_others(self):
        self.dmlref("run", self.cases(add_case("bad", type="?"), add_case()), "--out", "out.json", status=1)
        self.assertEqual([row["name"] for row in self.read("out.json")["results"]], ["add"])


class Limits(CommandTest):
    def huge_cases(self, elements):
        fill = {"OutputTensor": tensor([elements]), "ValueDataType": "FLOAT32", "Value": 1}
        return self.cases(
            copy_case({"valueCount": elements, "value": 1}, sizes=[elements]),
            {"name": "fill", "type": "FILL_VALUE_CONSTANT", "desc": fill},
            add_case(),
        )

    def address_space(self, limit):
        options = limited(resource.RLIMIT_AS, limit)
        if subprocess.run([PROGRAM, "--version"], capture_output=True, check=False, **options).returncode != 0:
            self.skipTest("a sanitizer needs more address space")
        return options

    def test_a_huge_case_is_refused_before_memory_is_taken(self):
        rows = self.rows("check", self.huge_cases(2**32 - 1), status=1, **self.address_space(4 << 30))
        for name in ("copy", "fill"):
            self.assertIn("limit for a case is 2048 MiB (--max-case-mib)", rows[name]["message"])
        self.assertEqual(rows["add"]["status"], "pass")

    def test_running_out_of_memory_fails_one_case(self):
        cases = self.huge_cases(2**32 - 1)
        rows = self.rows("check", cases, "--max-case-mib", 10**6, status=1, **self.address_space(4 << 30))
        for name in ("copy", "fill"):
            self.assertIn("memory", rows[name]["message"].lower())
        self.assertEqual(rows["add"]["status"], "pass")

    def test_the_limit_is_adjustable(self):
        self.dmlref("check", self.huge_cases(300_000), "--max-case-mib", 1, status=1)
        self.dmlref("check", self.huge_cases(300_000), "--max-case-mib", 3)

    def test_a_full_disk_keeps_the_earlier_file(self):
        cases = self.cases(*(add_case(f"add{number}") for number in range(200)))
        for command in (["run", cases, "--out"], ["check", cases, "--report"]):
            earlier = self.write("out/file.json", "earlier")
            output = self.dmlref(*command, earlier, status=2, **limited(resource.RLIMIT_FSIZE, 1000))
            self.assertIn("out/file.json: cannot be written", output)
            self.assertEqual([path.read_text() for path in (self.folder / "out").iterdir()], ["earlier"])


@unittest.skipIf(np is None, "needs NumPy")
class Npy(CommandTest):
    def npy_cases(self, content, data_type="FLOAT32", version=None):
        if not isinstance(content, bytes):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, content, version=version)
            content = stream.getvalue()
        self.write("suite/data/x.npy", content)
        return self.cases(copy_case({"sourcePath": "data\\x.npy"}, data_type, [2, 3, 4]), name="suite/cases.json")

    def test_versions_orders_and_types(self):
        array = np.arange(24).reshape(2, 3, 4)
        for dtype, data_type, order, version in [
            ("<f4", "FLOAT32", "C", (1, 0)),
            (">f4", "FLOAT32", "F", (2, 0)),
            (">f2", "FLOAT16", "C", (3, 0)),
            ("<f8", "FLOAT16", "F", None),
            (">i8", "INT64", "F", None),
            ("<i8", "UINT8", "C", None),
            ("u1", "FLOAT64", "F", None),
        ]:
            with self.subTest((dtype, order)):
                cases = self.npy_cases(np.array(array, dtype, order=order), data_type, version)
                self.assertEqual(self.output_of(cases), list(range(24)))
        self.assertEqual(self.output_of(self.npy_cases(array % 2 == 1, "UINT8")), [0, 1] * 12)

    def test_the_rest_is_refused_by_name(self):
        self.npy_cases(np.zeros(24, "f4"))
        good = (self.folder / "suite/data/x.npy").read_bytes()
        archive = io.BytesIO()
        np.savez(archive, np.zeros(24))
        for content, message in [
            (np.zeros(24, "c8"), "complex"),
            (np.zeros(24, object), "pickled"),
            (np.zeros(24, "U2"), "U2"),
            (np.zeros(24, [("a", "f4")]), "structured"),
            (np.zeros(23, "f4"), "23 elements"),
            (np.full(24, -1), "element 0 is -1"),
            (archive.getvalue(), ".npz"),
            (good[:-1], "95 bytes"),
            (good[:20], "header"),
            (good[:6] + b"\x04" + good[7:], "version is 4"),
        ]:
            with self.subTest(message):
                self.assert_says(self.dmlref("check", self.npy_cases(content, "UINT32"), status=2), "x.npy", message)

    def test_numpy_reads_what_run_writes(self):
        self.dmlref("run", self.cases(add_case()), "--out", "out.json", "--npy")
        array = np.load(self.folder / self.read("out.json")["results"][0]["outputs"]["OutputTensor"]["sourcePath"])
        self.assertEqual((array.dtype, array.tolist()), (np.float32, [[11, 22], [33, 44]]))
