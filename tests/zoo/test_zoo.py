"""The default suite catches every bug of the zoo, and passes the sound kernels.

DMLREF_PROGRAM names dmlref, and ZOO_SEEDS the seeds, with spaces between.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from bugs import BUGS, LOST_TERMS
from operators import OPERATORS

PROGRAM = os.environ["DMLREF_PROGRAM"]
SEEDS = os.environ.get("ZOO_SEEDS", "1").split()
RUNNER = [sys.executable, "-B", str(Path(__file__).with_name("runner.py"))]


def check(folder, bugs, *options, operators=OPERATORS):
    """Each case's row of the report, and the bug that it met, or None."""
    log, report = folder / "bugs.json", folder / "report.json"
    backend = shlex.join([*RUNNER, *bugs, "--log", str(log), *options])
    files = [file for name in sorted(operators) for file in folder.glob(f"suite/{name}-seed*.json")]
    command = [PROGRAM, "check", *files, "--backend", backend, "--timeout", "600", "--report", report]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stdout[-2000:] + done.stderr[-2000:]
    bug_of_case = json.loads(log.read_text())
    return [(row, bug_of_case.get(row["name"])) for row in json.loads(report.read_text())["cases"]]


def caught_in(rows):
    """A bug that makes the runner break down does not count."""
    return {bug for row, bug in rows if row["status"] == "fail" and row.get("tensors")}


def generate(folder, seed, operators, *options):
    chosen = [word for name in operators for word in ("--operator", name)]
    command = [PROGRAM, "generate", "--seed", seed, "--out", folder / "suite", *chosen, *options]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


class ZooTest(unittest.TestCase):
    def check_seed(self, seed, folder):
        generate(folder, seed, OPERATORS)

        # One run tries every bug on a few cases, and the sound kernels on the rest.
        rows = check(folder, BUGS, "--most-uses", "3")
        sound = [row for row, bug in rows if bug is None and row["status"] != "skip"]
        self.assertEqual([row for row in sound if row["status"] != "pass"], [])
        self.assertEqual({row["operator"] for row in sound}, set(OPERATORS))

        # Bugs compete for cases, so those that are left get all of theirs.
        left = set(BUGS) - caught_in(rows)
        while left:
            operators = {row["operator"] for row, bug in rows if bug in left} or OPERATORS
            caught = caught_in(check(folder, sorted(left), operators=operators))
            self.assertTrue(caught & left, f"seed {seed} misses {sorted(left)}")
            left -= caught
        print(f"seed {seed}: all {len(BUGS)} bugs are caught, and {len(sound)} sound results pass")

    def test_every_bug_is_caught(self):
        self.assertGreaterEqual(len(BUGS), 40)
        for seed in SEEDS:
            with self.subTest(seed=seed), tempfile.TemporaryDirectory() as folder:
                self.check_seed(seed, Path(folder))

    def test_a_lost_term_fails_every_case(self):
        summing = ["GEMM", "CONVOLUTION", "MULTIHEAD_ATTENTION", "REDUCE", "MEAN_VARIANCE_NORMALIZATION1"]
        limit = [] if "ZOO_SEEDS" in os.environ else ["--elements", "4096"]
        for seed in SEEDS:
            with self.subTest(seed=seed), tempfile.TemporaryDirectory() as folder:
                generate(Path(folder), seed, summing, "--no-strides", "--no-fusion", *limit)
                rows = [(row, bug) for row, bug in check(Path(folder), LOST_TERMS) if bug is not None]
                self.assertEqual(caught_in(rows), set(LOST_TERMS))
                self.assertEqual([row["name"] for row, _ in rows if row["status"] != "fail"], [])
                print(f"seed {seed}: a lost term fails all {len(rows)} cases")
