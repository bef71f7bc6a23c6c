"""`dmlref check --backend directml`, with dmlref's own library and with one that has known faults."""

import argparse
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--library", required=True)
parser.add_argument("--faulty-library", required=True)
parser.add_argument("--adapter", required=True)
parser.add_argument("dmlref", nargs="+", help="the command, with wine in front of it if need be")
ARGUMENTS = parser.parse_args()


def case(name, operator, fields, data_type="FLOAT32"):
    tensor = {"DataType": data_type, "Sizes": [2, 2]}
    return {
        "name": name,
        "type": operator,
        "desc": dict.fromkeys([*fields, "OutputTensor"], tensor),
        "inputs": dict.fromkeys(fields, [1, 2, 3, 4]),
    }


UNARY = ["InputTensor"]
BINARY = ["ATensor", "BTensor"]
CASES = [
    case("1-sound", "ELEMENT_WISE_MULTIPLY", BINARY),
    case("2-wrong-values", "ELEMENT_WISE_ADD", BINARY),
    case("3-removes-d3d12", "ELEMENT_WISE_ABS", UNARY),
    case("4-sound", "ELEMENT_WISE_EXP", UNARY),
    case("5-removes-directml", "ELEMENT_WISE_CEIL", UNARY),
    case("6-sound", "ELEMENT_WISE_SQRT", UNARY),
    case("7-newer-operator", "ACTIVATION_GELU", UNARY),
    case("8-unsupported-type", "ELEMENT_WISE_IDENTITY", UNARY, "UINT64"),
    case("9-extension", "ELEMENT_WISE_MULTIPLY", BINARY, "BFLOAT16"),
    case("a-refused", "ELEMENT_WISE_FLOOR", UNARY),
]


def check(library, adapter=ARGUMENTS.adapter, cases=CASES, more=()):
    """The finished process, and the report if there is one."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.json").write_text(json.dumps({"format": "dmlref-cases/1", "cases": cases}))
        flags = ["--backend", "directml", "--library", library, "--adapter", adapter, "--report", "report.json", *more]
        done = subprocess.run(
            [*ARGUMENTS.dmlref, "check", "cases.json", *flags], cwd=folder, capture_output=True, text=True, timeout=300
        )
        report = Path(folder, "report.json")
        return done, json.loads(report.read_text()) if report.exists() else None


class DirectMlBackendTest(unittest.TestCase):
    def test_a_sound_library_passes(self):
        done, report = check(ARGUMENTS.library)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual([row["status"] for row in report["cases"]], ["pass"] * 8 + ["skip", "pass"])

    def test_a_faulty_library_fails_only_where_it_is_wrong(self):
        done, report = check(ARGUMENTS.faulty_library)
        self.assertEqual(done.returncode, 1, done.stdout + done.stderr)
        rows = report["cases"]
        expected = ["pass", "fail", "fail", "pass", "fail", "pass", "skip", "skip", "skip", "fail"]
        self.assertEqual([row["status"] for row in rows], expected, done.stdout + done.stderr)
        for index, words in {2: "DEVICE_REMOVED", 4: "DEVICE_REMOVED", 6: "feature level 5", 7: "UINT64"}.items():
            self.assertIn(words, json.dumps(rows[index]))

    def test_an_unwritten_element_does_not_pass_for_the_poison(self):
        poisoned = case("not", "ELEMENT_WISE_BIT_NOT", UNARY, "UINT8") | {"inputs": {"InputTensor": [255 - 0x7B] * 4}}
        self.assertEqual(check(ARGUMENTS.library, cases=[poisoned])[0].returncode, 0)
        row = check(ARGUMENTS.faulty_library, cases=[poisoned])[1]["cases"][0]
        self.assertEqual((row["status"], row["message"]), ("fail", "2 elements were never written"))

    def test_its_own_preset_is_the_default(self):
        self.assertIn("profile directml", check(ARGUMENTS.library, cases=CASES[:1])[1]["criterion"])

    @unittest.skipUnless(ARGUMENTS.adapter == "host", "Wine's Direct3D 12 has no debug layer")
    def test_the_debug_layer_tells_why_a_library_refused(self):
        done, report = check(ARGUMENTS.faulty_library, more=["--debug-layer"])
        self.assertIn("no floors today", json.dumps(report["cases"][9]))
        self.assertEqual([done.stderr.count(text) for text in ("nor tomorrow", "this may be slow")], [1, 1])
        self.assertEqual(report["cases"][3]["status"], "pass")
        self.assertNotIn("chatter", done.stdout + done.stderr)
        self.assertNotIn("no floors today", json.dumps(check(ARGUMENTS.faulty_library)[1]))

    def test_bad_usage_is_explained(self):
        for library, adapter, words in [
            ("missing.dll", ARGUMENTS.adapter, "missing.dll: there is no such file"),
            ("cases.json", ARGUMENTS.adapter, "cannot be loaded"),
            (ARGUMENTS.library, "no such adapter", '--adapter is "no such adapter"'),
        ]:
            with self.subTest(words):
                done, _ = check(library, adapter)
                self.assertEqual(done.returncode, 2)
                self.assertIn(words, done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
