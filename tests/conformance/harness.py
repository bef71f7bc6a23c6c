"""What the tests of the dmlref command share. DMLREF_PROGRAM names the program."""

import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = os.environ["DMLREF_PROGRAM"]
HERE = Path(__file__).resolve().parent


def tensor(sizes, data_type="FLOAT32", **more):
    return {"DataType": data_type, "Sizes": sizes, **more}


def add_case(name="add", **changes):
    """[1, 2, 3, 4] + [10, 20, 30, 40]. A change to None removes the key."""
    case = {
        "name": name,
        "type": "DML_OPERATOR_ELEMENT_WISE_ADD",
        "desc": {field: tensor([2, 2]) for field in ("ATensor", "BTensor", "OutputTensor")},
        "inputs": {"ATensor": [1, 2, 3, 4], "BTensor": [10, 20, 30, 40]},
        "expected": {"OutputTensor": [11, 22, 33, 44]},
        "tolerance": {"ulp": 0},
        **changes,
    }
    return {key: value for key, value in case.items() if value is not None}


def wrong_case(name="wrong"):
    return add_case(name, expected={"OutputTensor": [11, 22, 33.5, 44]})


def invalid_case(name="invalid"):
    case = add_case(name, inputs=None, expected=None, tolerance=None, error="E_INVALIDARG")
    case["desc"]["BTensor"] = tensor([2, 3])
    return case


def copy_case(values, data_type="FLOAT32", sizes=None, name="copy", **more):
    desc = tensor(sizes or [len(values)], data_type)
    return {
        "name": name,
        "type": "DML_OPERATOR_ELEMENT_WISE_IDENTITY",
        "desc": {"InputTensor": desc, "OutputTensor": desc},
        "inputs": {"InputTensor": values},
        **more,
    }


def result(name, values):
    return {"name": name, "outputs": {"OutputTensor": values}}


def runner(**greeting):
    """The flags for the adding runner."""
    return ["--backend", shlex.join(["exec", sys.executable, str(HERE / "adding_runner.py"), json.dumps(greeting)])]


def limited(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


def cases_text(*cases):
    return json.dumps({"format": "dmlref-cases/1", "cases": cases}, indent=1)


class CommandTest(unittest.TestCase):
    """Runs the program in a new folder."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def cases(self, *cases, name="cases.json"):
        return self.write(name, cases_text(*cases))

    def results(self, *results, name="results.json"):
        return self.write(name, json.dumps({"format": "dmlref-results/1", "results": results}))

    def dmlref(self, *arguments, status=0, environment=None, **options):
        """Checks the exit status, and returns all that was printed."""
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(environment or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def rows(self, *arguments, **options):
        """The rows of the JSON report, by name."""
        self.dmlref(*arguments, "--report", "report.json", **options)
        return {row["name"]: row for row in self.read("report.json")["cases"]}

    def statuses(self, *arguments, **options):
        return {name: row["status"] for name, row in self.rows(*arguments, **options).items()}

    def output_of(self, cases_file, name="OutputTensor"):
        self.dmlref("run", cases_file, "--out", "out.json")
        return self.read("out.json")["results"][0]["outputs"][name]

    def assert_says(self, output, *parts):
        for part in parts:
            self.assertIn(part, output)
