"""`dmlref dispatch` and `dmlref export`, through the program that DMLREF names."""

import ast
import json
import math
import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

DMLREF = os.environ["DMLREF"]


def tensor(count, kind="FLOAT32", **more):
    return {"DataType": kind, "Sizes": [count], **more}


def resource(values, kind="FLOAT32", **more):
    return {"initialValuesDataType": kind, "initialValues": values, **more}


def show(name, **more):
    return {"type": "print", "resource": name, **more}


def add_model(*commands):
    """Out = A + B, on four elements."""
    desc = {"ATensor": tensor(4), "BTensor": tensor(4), "OutputTensor": tensor(4)}
    bindings = {"ATensor": "A", "BTensor": "B", "OutputTensor": "Out"}
    return {
        "resources": {"A": resource([1, 2, 3, 4]), "B": resource([10, 20, 30, 40]), "Out": resource([0] * 4)},
        "dispatchables": {"add": {"type": "DML_OPERATOR_ELEMENT_WISE_ADD", "desc": desc}},
        "commands": [{"type": "dispatch", "dispatchable": "add", "bindings": bindings}, *(commands or [show("Out")])],
    }


def printed(result):
    return re.findall(r"^Resource '(.*)': (.*)$", result.stdout, re.MULTILINE)


def read_npy(path):
    data = path.read_bytes()
    end = 10 + struct.unpack_from("<H", data, 8)[0]
    return ast.literal_eval(data[10:end].decode()), data[end:]


class InFolder(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.root = Path(temporary.name).resolve()
        self.folder = self.root / "work"
        self.folder.mkdir()

    def dmlref(self, *arguments, status=0):
        result = subprocess.run([DMLREF, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, status, result.stderr + result.stdout[-2000:])
        return result

    def dispatch(self, model, *arguments, status=0):
        (self.folder / "model.json").write_text(model if isinstance(model, str) else json.dumps(model))
        return self.dmlref("dispatch", "model.json", *arguments, status=status)

    def assert_refused(self, model, message):
        result = self.dispatch(model, status=2)
        self.assertIn("model.json: ", result.stderr)
        self.assertIn(message, result.stderr)
        self.assertEqual(printed(result), [])


class SharedModels(InFolder):
    def test_all_run_and_print_what_directml_prints(self):
        shared = Path(os.environ["DMLREF_SHARED_DIR"]).resolve() / "dxdispatch"
        models = sorted(shared.glob("*.json"))
        self.assertEqual(len(models), 19)
        results = {model.name: self.dmlref("dispatch", model) for model in models}
        self.assertEqual([result.stderr for result in results.values()], [""] * 19)
        for row in (shared / "expected.tsv").read_text().splitlines():
            name, line = row.split("\t")
            self.assertIn(line, results[name].stdout.splitlines())
        self.dmlref("dispatch", *models, "--backend", "reference")


class OwnModels(InFolder):
    def test_output_lines(self):
        lines = self.dispatch(add_model()).stdout.splitlines()
        self.assertRegex(lines[0], r"^Running on 'dmlref .*'$")
        self.assertEqual(lines[1], "Compile Op")
        self.assertRegex(lines[2], r"^Dispatch 'add': 1 iterations, \d+\.\d{4} ms median \(CPU\)$")
        self.assertEqual(lines[3:], ["Resource 'Out': 11, 22, 33, 44"])

    def test_initializers(self):
        (self.folder / "data").mkdir()
        (self.folder / "data/raw.dat").write_bytes(struct.pack("<3h", -1, 2, 3))
        resources = {
            "special": resource([1e-5, 1234567, "-Inf", "NaN", -0.0]),
            "padded": resource({"valueCount": 3, "value": 0.1}, "FLOAT16", sizeInBytes=256),
            "stalls": resource({"valueCount": 3, "valueStart": 2047, "valueDelta": 1}, "FLOAT16"),
            "wraps": resource({"valueCount": 3, "valueStart": 250, "valueDelta": 5}, "UINT8"),
            "exact": resource([2**64 - 1], "DML_TENSOR_DATA_TYPE_UINT64"),
            "raw": resource({"sourcePath": "data\\raw.dat"}, "INT16"),
        }
        result = self.dispatch({"resources": resources, "dispatchables": {}, "commands": list(map(show, resources))})
        self.assertEqual(
            [values for _, values in printed(result)],
            [
                "1e-05, 1.23457e+06, -inf, nan, -0",
                "0.0999756, 0.0999756, 0.0999756",
                "2047, 2048, 2048",
                "250, 255, 4",
                "18446744073709551615",
                "-1, 2, 3",
            ],
        )

    def test_verbose_print(self):
        result = self.dispatch(add_model(show("A", verbose=True)))
        self.assertIn("Resource 'A':\n[0] 1 (0x3F800000)\n[1] 2 (0x40000000)\n", result.stdout)

    def test_the_lenient_forms_of_a_desc(self):
        result = self.dispatch(
            """{
            "resources": { // a comment
                "X": {"initialValues": [{"type": "FLOAT32", "value": -2}, {"type": "UINT32", "value": 1065353216},]},
                "Y": {"initialValuesDataType": "FLOAT32", "initialValues": {"valueCount": 2, "value": 0}},
            },
            "dispatchables": {"op": {
                "type": "ELEMENT_WISE_ADD1", /* the fields stand beside the type */
                "ATensor": {"Type": "BUFFER", "Desc": {"DataType": "FLOAT32", "Sizes": [2]}},
                "BTensor": {"DataType": "FLOAT32", "DimensionCount": 1, "Sizes": [2, 9], "Strides": []},
                "OutputTensor": {"DataType": "FLOAT32", "Sizes": [2], "TotalTensorSizeInBytes": 0, "Stride": [1]},
                "FusedActivation": {"type": "ACTIVATION_LEAKY_RELU", "desc": {"Alpha": 0.25, "InputTensor": {}}},
                "executionFlags": ["DESCRIPTORS_VOLATILE", "DML_EXECUTION_FLAG_DISABLE_META_COMMANDS"],
            }},
            "commands": [
                {"type": "Dispatch", "dispatchable": "op",
                 "bindings": {"ATensor": "X", "BTensor": ["X"], "OutputTensor": {"name": "Y"}}},
                {"type": "PRINT", "resource": "Y"},
            ]}"""
        )
        self.assertEqual(printed(result), [("Y", "-1, 2")])
        self.assertIn("OutputTensor.Stride is ignored, as DxDispatch ignores it; did you mean Strides?", result.stderr)

    def test_offsets_strides_and_chained_dispatches(self):
        for compile_type in ("DmlCompileOp", "DmlCompileGraph"):
            model = add_model()
            model["resources"]["Out"] = resource({"valueCount": 12, "value": -1})
            model["dispatchables"]["add"]["dmlCompileType"] = compile_type
            model["dispatchables"]["add"]["desc"]["OutputTensor"] = tensor(4, Strides=[2])
            first = model["commands"][0]
            first["bindings"]["OutputTensor"] = {"name": "Out", "elementOffset": 4}
            tail = {"name": "Out", "elementOffset": 16, "elementSizeInBytes": 2}
            model["resources"]["Sum"] = resource([0] * 7)
            second = {**first, "bindings": {"ATensor": "A", "BTensor": tail, "OutputTensor": "Sum"}}
            model["commands"] += [second, show("Sum")]
            self.assertEqual(
                printed(self.dispatch(model, "--backend", "reference")),
                [("Out", "-1, -1, -1, -1, 11, -1, 22, -1, 33, -1, 44, -1"), ("Sum", "34, 0, 1, 0, 47, 0, 3")],
            )

    def test_an_owned_tensor_keeps_its_values_from_initialization(self):
        model = add_model(show("B"))
        model["dispatchables"]["add"]["desc"]["BTensor"]["Flags"] = "OWNED_BY_DML"
        model["dispatchables"]["add"]["bindings"] = {"BTensor": "B"}
        model["commands"][0]["bindings"] = {"ATensor": "A", "OutputTensor": "B"}
        model["commands"] *= 2
        self.assertEqual(printed(self.dispatch(model)), [("B", "11, 22, 33, 44")] * 2)

    def test_only_an_overlap_that_directml_forbids_gets_a_warning(self):
        model = add_model(show("A"))
        model["commands"][0]["bindings"] = {"ATensor": "A", "BTensor": "A", "OutputTensor": "A"}
        result = self.dispatch(model)
        self.assertEqual((printed(result), result.stderr), ([("A", "2, 4, 6, 8")], ""))
        model["dispatchables"]["add"]["desc"]["BTensor"]["Strides"] = [0]
        model["commands"][0]["bindings"]["ATensor"] = "B"
        self.assertIn("OutputTensor overlaps BTensor in resource 'A'", self.dispatch(model).stderr)


class Refusals(InFolder):
    def test_other_dispatchables_are_refused_by_name(self):
        for kind, name in (("hlsl", "HLSL"), ("onnx", "ONNX"), ("dmlSerializedGraph", "serialized-graph")):
            model = add_model()
            model["resources"]["late"] = {"initialValues": "deferred"}
            model["dispatchables"]["other"] = {"type": kind, "sourcePath": "x"}
            self.assert_refused(model, f'dispatchables.other.type is "{kind}": {name} dispatchables are not supported')

    def test_bad_resources(self):
        for bad, message in (
            (resource({"sourcePath": "cat.PNG"}), "images are not supported"),
            (resource({"sourcePath": "."}), "no such regular file"),
            (resource({"valueCount": 2**32 - 1, "value": 1}), "--max-case-mib"),
            (resource([1] * 4, sizeInBytes=2**60), "--max-case-mib"),
            (resource([1] * 4, sizeInBytes=8), "resources.A.sizeInBytes is 8"),
            (resource([]), "at least one value"),
            ({"initialValues": {"valueCount": 4, "value": 1}}, "resources.A.initialValuesDataType is missing"),
            (resource([1, 2]), "ATensor needs 16 bytes from byte 0 on, and the resource has 8"),
        ):
            model = add_model()
            model["resources"]["A"] = bad
            self.assert_refused(model, message)

    def test_bad_bindings(self):
        for bad, message in (
            ("a", "the model has no such resource; did you mean A"),
            (None, "commands[0].bindings.ATensor is missing"),
            (["A", "B"], "it must bind 1 resources, not 2"),
            ({"name": "A", "elementOffset": 2**32 - 1, "elementSizeInBytes": 2**32 - 1}, "the resource has 24"),
            ({"name": "A", "elementOffset": 1}, "dispatch 'add' failed"),
        ):
            model = add_model()
            model["resources"]["A"]["sizeInBytes"] = 24
            model["commands"][0]["bindings"]["ATensor"] = bad
            self.assert_refused(model, message)

    def test_an_invalid_desc_names_its_rule(self):
        model = add_model()
        model["dispatchables"]["add"]["desc"]["BTensor"] = tensor(3)
        self.assert_refused(model, "BTensor.Sizes is [3]")


class WritingFiles(InFolder):
    @staticmethod
    def writing(target, **more):
        return add_model(show("Out"), {"type": "writeFile", "resource": "Out", "targetPath": str(target), **more})

    def test_raw_and_npy_files(self):
        values = struct.pack("<4f", 11, 22, 33, 44)
        for _ in range(2):  # a second run replaces the first one's files
            result = self.dispatch(self.writing("sub\\out.NPY", dimensions=[2, 2]), "--out", "results")
            self.dispatch(self.writing(self.folder / "out.dat"))
        path = self.folder / "results/sub/out.NPY"
        self.assertIn(f"Resource 'Out' written to '{path}'", result.stdout)
        self.assertEqual(read_npy(path), ({"descr": "<f4", "fortran_order": False, "shape": (2, 2)}, values))
        self.assertEqual((self.folder / "out.dat").read_bytes(), values)
        self.assert_refused(self.writing("out.npy", dimensions=[5]), "the resource has only 4 elements")

    def test_a_windows_path_keeps_its_file_name(self):
        self.dispatch(self.writing("C:\\temp\\out.dat"))
        self.assertTrue((self.folder / "out.dat").exists())

    def test_a_model_stays_in_its_folder(self):
        (self.folder / "link").symlink_to(self.root)
        (self.folder / "dangling.dat").symlink_to(self.root / "x.dat")
        for target in ("../x.dat", "..\\x.dat", self.root / "x.dat", "link/x.dat", "missing/../link/x.dat"):
            self.assert_refused(self.writing(target), "a model may write only within")
        self.assert_refused(self.writing("dangling.dat"), "it must name a regular file")
        self.assert_refused(self.writing(".git/hooks/pre-commit"), "starts with a dot")
        self.assertEqual(list(self.root.iterdir()), [self.folder])

    def test_a_model_replaces_only_data_that_it_does_not_read(self):
        (self.folder / "Makefile").write_text("all:")
        self.assert_refused(self.writing("Makefile"), "that file exists")
        (self.folder / "a.dat").write_bytes(bytes(16))
        model = self.writing("a.dat")
        model["resources"]["A"] = resource({"sourcePath": "a.dat"})
        self.assert_refused(model, "a file that the model is read from")
        self.assertEqual([(self.folder / name).read_bytes() for name in ("Makefile", "a.dat")], [b"all:", bytes(16)])


class Judging(InFolder):
    def backend(self, answer):
        """A runner that gives one answer to every case."""
        script = self.folder / "runner.py"
        script.write_text(
            "import json, sys\n"
            "print(json.dumps({'format': 'dmlref-runner/1', 'backend': 'mock'}), flush=True)\n"
            "for line in sys.stdin:\n"
            f"    print(json.dumps({{'name': json.loads(line)['name'], **{answer!r}}}), flush=True)\n"
        )
        return "--backend", shlex.join([sys.executable, str(script)])

    def test_right_and_wrong_results(self):
        result = self.dispatch(add_model(), *self.backend({"outputs": {"OutputTensor": [11, 22, 33, 44]}}))
        self.assertIn("Verdict 'add': pass", result.stdout)
        result = self.dispatch(add_model(), *self.backend({"outputs": {"OutputTensor": [11, 22, 33, 45]}}), status=1)
        self.assertIn("Verdict 'add': FAIL", result.stdout)
        self.assertEqual(printed(result), [("Out", "11, 22, 33, 45")])

    def test_refusals(self):
        refuses = {"error": "E_INVALIDARG"}
        self.dispatch(add_model(), *self.backend(refuses), status=1)
        self.dispatch(add_model(), *self.backend({"unsupported": "no"}), status=2)
        invalid = add_model()
        invalid["dispatchables"]["add"]["desc"]["BTensor"] = tensor(3)
        self.dispatch(invalid, *self.backend(refuses))
        self.assertIn("accepted", self.dispatch(invalid, *self.backend({"outputs": {}}), status=1).stdout)


class Export(InFolder):
    def export(self, *cases):
        (self.folder / "cases.json").write_text(json.dumps({"format": "dmlref-cases/1", "cases": cases}))
        return self.dmlref("export", "cases.json", "--out", "models").stdout.splitlines()

    def test_the_shipped_suite_gives_the_same_results_as_models(self):
        paths = self.dmlref("export", "--out", "models").stdout.splitlines()
        models = {path: json.loads((self.folder / path).read_text()) for path in paths}
        self.assertEqual(len({name for model in models.values() for name in model["dispatchables"]}), 174)
        valid = [path for path, model in models.items() if model["commands"]]
        result = self.dmlref("dispatch", *valid, "--out", "results")
        self.assertEqual(result.stderr, "")
        lines = printed(result)
        self.assertGreater(len(lines), len(valid))
        for (_, actual), (name, expected) in zip(lines[::2], lines[1::2], strict=True):
            self.assertEqual((name.split()[0], actual), ("Expected", expected))
        invalid = sorted(set(paths) - set(valid))
        result = self.dmlref("dispatch", *invalid, "--backend", "reference")
        self.assertEqual(result.stdout.count("': pass\n"), len(invalid))

    def test_large_tensors_offsets_and_namesakes(self):
        case = {
            "type": "ELEMENT_WISE_NEGATE",
            "desc": {"InputTensor": tensor(2000), "OutputTensor": tensor(2000)},
            "inputs": {"InputTensor": list(range(1, 2001))},
            "bindingOffsets": {"InputTensor": 32, "OutputTensor": 16},
        }
        paths = self.export({"name": "../a", **case}, {"name": "..:A", **case})
        self.assertEqual(paths, ["models/---a.json", "models/---A-2.json"])
        self.dmlref("dispatch", paths[0])
        _, data = read_npy(self.folder / "---a.OutputTensor.npy")
        self.assertEqual(struct.unpack("<2004f", data), (0, 0, 0, 0, *range(-1, -2001, -1)))

    def test_a_model_states_the_size_of_a_4_bit_tensor(self):
        [path] = self.dmlref("export", "--case", "DEQUANTIZE/int4-float32", "--out", "models").stdout.splitlines()
        desc = json.loads((self.folder / path).read_text())["dispatchables"]["DEQUANTIZE"]["desc"]
        for packed in desc["InputTensor"], desc["QuantizationTensors"][1]:
            self.assertEqual(packed["TotalTensorSizeInBytes"], math.ceil(math.prod(packed["Sizes"]) / 8) * 4)

    def test_what_dxdispatch_cannot_read_is_left_out_with_the_reason(self):
        reasons = {
            "PADDING/11-wrap-float32-1d-packed": "does not know the PaddingMode WRAP",
            "JOIN/05-float64-3d-owned": "only some are OWNED_BY_DML",
            "FOLD/invalid-channels": "does not know FOLD",
        }
        for name, reason in reasons.items():
            result = self.dmlref("export", "--case", name, "--out", "models", status=2)
            self.assertIn(reason, result.stderr)
        self.assertFalse((self.folder / "models").exists())

    def test_an_infinite_scalar_takes_the_form_that_dxdispatch_reads(self):
        desc = {"OutputTensor": tensor(1, "FLOAT16"), "ValueDataType": "FLOAT16", "Value": "-inf"}
        [path] = self.export({"name": "fill", "type": "FILL_VALUE_CONSTANT", "desc": desc, "inputs": {}})
        model = json.loads((self.folder / path).read_text())
        self.assertEqual(model["dispatchables"]["FILL_VALUE_CONSTANT"]["desc"]["Value"], {"UInt16": 0xFC00})
        self.assertEqual(printed(self.dmlref("dispatch", path))[0], ("OutputTensor", "-inf"))


if __name__ == "__main__":
    unittest.main()
