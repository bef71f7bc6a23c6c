"""mistakes_test.py COMMAND...: each mistake ends a program that checks nothing, and its correction is silent."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND = sys.argv[1:]
FATAL = 70


def run(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DMLREF_")}
    # Not pipes: Wine's server would inherit them, and keep them open.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as out, tempfile.TemporaryFile("w+", encoding="utf-8") as err:
        done = subprocess.run([*COMMAND, *arguments], env=environment | variables, stdout=out, stderr=err, timeout=120)
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(done.args, done.returncode, out.read(), err.read())


MISTAKES = dict(line.split("\t") for line in run().stdout.splitlines())
if COMMAND[0] == "wine":  # It is slow to start, so it gets those whose code differs on Windows.
    MISTAKES = {name: message for name, message in MISTAKES.items() if name.startswith(("readback-always", "event-"))}


class Mistakes(unittest.TestCase):
    def test_each_ends_the_program_and_its_correction_does_not(self):
        self.assertTrue(MISTAKES)
        for name, message in MISTAKES.items():
            with self.subTest(name):
                wrong = run(name, "wrong", DMLREF_DEBUG="fatal")
                self.assertEqual(wrong.returncode, FATAL, wrong.stderr)
                self.assertIn(message, wrong.stderr)
                self.assertNotIn("finished", wrong.stdout)
                right = run(name, "right", DMLREF_DEBUG="fatal")
                self.assertEqual((right.returncode, right.stderr), (0, ""))
                self.assertIn("finished", right.stdout)

    def test_a_finding_can_be_suppressed_and_alone_ends_nothing(self):
        one_of_each_kind = {message: name for name, message in MISTAKES.items() if re.fullmatch(r"\[.*]", message)}
        for message, name in one_of_each_kind.items():
            with self.subTest(name):
                warned = run(name, "wrong", DMLREF_DEBUG="1")
                self.assertEqual(warned.returncode, 0)
                self.assertIn(message, warned.stderr)
                quiet = run(name, "wrong", DMLREF_DEBUG="fatal", DMLREF_SUPPRESS=f"In-Place, {message[1:-1]}")
                self.assertEqual((quiet.returncode, quiet.stderr), (0, ""))

    def test_results_are_poison_until_the_wait(self):
        for name in MISTAKES:
            if name.startswith(("readback-", "shared-", "result-")):
                with self.subTest(name):
                    self.assertEqual(run(name, "right", DMLREF_DEBUG="1").stdout.split(), ["3", "finished"])
                    self.assertEqual(run(name, "wrong", DMLREF_DEBUG="1").stdout.split(), ["nan", "finished"])

    def test_the_work_runs_without_a_resource_that_only_the_debug_layer_asks_for(self):
        self.assertEqual(run("temporary-not-bound", "wrong", DMLREF_DEBUG="1").stdout.split(), ["3", "finished"])

    def test_without_the_debug_layer_nothing_is_said(self):
        result = run("readback-mapped-early", "wrong")
        self.assertEqual((result.returncode, result.stdout.split(), result.stderr), (0, ["3", "finished"], ""))

    def test_muting_does_not_hide_why_the_process_ends(self):
        self.assertEqual(run("muted", "wrong", DMLREF_DEBUG="1", MUTE="1").stderr, "")
        self.assertIn("[descriptor-heap]", run("muted", "wrong", DMLREF_DEBUG="fatal", MUTE="1").stderr)

    def test_the_log_gains_the_lines_of_both_libraries(self):
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "журнал 記録.txt")
            printed = run("allocator-reset", "wrong", DMLREF_DEBUG="1", DMLREF_LOG=str(log)).stderr
            printed += run("misaligned", "wrong", DMLREF_DEBUG="fatal", DMLREF_LOG=str(log)).stderr
            self.assertEqual(log.read_text(encoding="utf-8").splitlines(), printed.splitlines()[:2])

    def test_a_bad_setting_is_refused(self):
        for variable, value in ("DMLREF_SUPPRESS", "all"), ("DMLREF_LOG", "no/such/folder"), ("DMLREF_DEBUG", "2"):
            result = run("allocator-reset", "right", **{variable: value})
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(f'{variable} is "{value}"', result.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
