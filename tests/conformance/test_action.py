"""The step of the GitHub action that runs dmlref."""

import os
import subprocess
from pathlib import Path

from harness import HERE, PROGRAM, CommandTest, add_case, runner


class Action(CommandTest):
    def step(self, name, status=0, **variables):
        environment = os.environ | dict.fromkeys(["BACKEND", "CASES", "SHARD", "ARGUMENTS"], "") | variables
        environment |= {"RUNNER_TEMP": "temp", "REPORTS": "the reports"}
        environment["PATH"] = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
        command = [HERE.parents[1] / "scripts/github-action", name]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)

    def test_check_takes_its_inputs_as_text(self):
        cases = self.cases(add_case(), add_case("unsupported"), name="my $(cases).json")
        inputs = {"BACKEND": runner()[1], "CASES": cases + "\n", "ARGUMENTS": "--min-passed=100%\n\n"}
        self.step("check", status=1, **inputs)
        self.step("check", SHARD="1/2", **inputs)
        self.assertEqual(self.read("the reports/report.json")["summary"]["passed"], 1)
        self.assertTrue((self.folder / "the reports/junit.xml").exists())

    def test_it_never_checks_the_reference_by_accident(self):
        self.step("check", status=2, CASES=self.cases(add_case()))
