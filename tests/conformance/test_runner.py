"""Backends in another process."""

import json
import os
import shlex
import signal
import subprocess
import time

from harness import HERE, PROGRAM, CommandTest, add_case, invalid_case, runner, tensor

RUNNER = runner()


def large_case():
    inputs = {name: {"valueCount": 1024, "valueStart": 20, "valueDelta": len(name)} for name in ("ATensor", "BTensor")}
    return add_case("large", desc=dict.fromkeys(add_case()["desc"], tensor([32, 32])), inputs=inputs, expected=None)


class Runner(CommandTest):
    def starts(self):
        return [int(word) for word in (self.folder / "starts.txt").read_text().split()]

    def test_one_start_serves_all_cases(self):
        statuses = self.statuses("check", self.cases(add_case(), add_case("unsupported"), invalid_case()), *RUNNER)
        self.assertEqual(statuses, {"add": "pass", "unsupported": "skip", "invalid": "pass"})
        self.assertEqual(self.read("report.json")["backend"], "adder")
        self.assertEqual(len(self.starts()), 1)

    def test_a_breakdown_fails_only_its_case(self):
        messages = {"crash": "signal 9", "garbage": "not JSON", "renamed": "another"}
        cases = [case for name in messages for case in (add_case(name), add_case(name + " is over"))]
        rows = self.rows("check", self.cases(*cases), *RUNNER, status=1)
        for name, message in messages.items():
            self.assertIn(message, rows[name]["message"])
            self.assertEqual(rows[name + " is over"]["status"], "pass")

    def test_a_crash_is_no_refusal(self):
        self.dmlref("check", self.cases(invalid_case("crash")), *RUNNER, status=1)

    def test_a_hang_fails_only_its_case(self):
        rows = self.rows("check", self.cases(add_case("hang"), add_case()), *RUNNER, "--timeout", 1.5, status=1)
        self.assertIn("within 1.5 s", rows["hang"]["message"])
        self.assertEqual(rows["add"]["status"], "pass")

    def test_a_runner_that_never_greets_is_bad_usage(self):
        self.assertIn("exit status 3", self.dmlref("check", self.cases(add_case()), "--backend", "exit 3", status=2))

    def test_ctrl_c_stops_the_runner_and_keeps_the_earlier_file(self):
        self.write("out/results.json", "earlier")
        arguments = ["run", self.cases(add_case(), add_case("hang")), "--out", "out/results.json", *RUNNER]
        with subprocess.Popen([PROGRAM, *arguments], cwd=self.folder, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (self.folder / "hanging.txt").exists():
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
        self.assertEqual(process.returncode, 130)
        self.assertEqual([path.read_text() for path in (self.folder / "out").iterdir()], ["earlier"])
        self.assertRaises(ProcessLookupError, os.kill, self.starts()[0], 0)

    def test_dmlref_serves_as_a_runner(self):
        serve = ["--backend", shlex.join([PROGRAM, "serve"]), "--exact"]
        self.assertIn(
            "7 passed", self.dmlref("check", HERE / "fixtures/cases-1.json", self.cases(large_case()), *serve)
        )

    def test_serve_says_when_a_desc_is_accepted(self):
        serve = ["--backend", shlex.join([PROGRAM, "serve"])]
        accepted = add_case(inputs=None, expected=None, tolerance=None, error="E_INVALIDARG")
        self.assertIn("the desc was accepted", self.dmlref("check", self.cases(accepted), *serve, status=1))
        self.dmlref("check", "--filter", "DIAGONAL_MATRIX1/", "--min-passed", "100%", *serve)

    def test_large_tensors_travel_as_files_only_on_request(self):
        (self.folder / "temp").mkdir()
        for greeting in ({}, {"npy": True}):
            check = ["check", self.cases(large_case(), add_case()), *runner(**greeting)]
            self.assertIn("2 passed", self.dmlref(*check, environment={"TMPDIR": "temp"}))
        requests = [json.loads(line) for line in (self.folder / "requests.jsonl").read_text().splitlines()]
        self.assertEqual([type(request["inputs"]["ATensor"]) for request in requests], [list, list, dict, list])
        self.assertEqual(["npyFolder" in request for request in requests], [False, False, True, True])
        self.assertEqual(list((self.folder / "temp").iterdir()), [])

    def test_shrinking_finds_the_element_that_matters(self):
        case = add_case("a/b", inputs={"ATensor": list(range(40)), "BTensor": [0.5] * 40}, expected=None)
        case["desc"] = dict.fromkeys(case["desc"], tensor([5, 8]))
        self.assertIn("a-b.json", self.dmlref("check", self.cases(case), *RUNNER, "--shrink", "small", status=1))
        shrunk = self.read("small/a-b.json")["cases"][0]["inputs"]["ATensor"]
        self.assertIn(13, shrunk)
        self.assertLessEqual(len(shrunk), 2)
        self.dmlref("check", "small", *RUNNER, status=1)
        self.dmlref("check", "small")
