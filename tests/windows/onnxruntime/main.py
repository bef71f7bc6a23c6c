"""Tests ONNX Runtime's DirectML provider on dmlref's DLLs. Start it with `scripts/test-windows onnxruntime`."""

import argparse
import os
import sys
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import models
import node_tests
import operators
from outcome import Outcome, Status, Test
from runner import Runner

SUITES = {"nodes": node_tests.tests, "operators": operators.tests, "models": models.tests}
EXPECTATIONS = tomllib.loads(Path(__file__).with_name("expectations.toml").read_text())


def apply_expectations(name: str, outcome: Outcome) -> Outcome:
    """A listed test must fail, and in the way that is listed."""
    for entry in EXPECTATIONS["failure"]:
        if name in entry["tests"]:
            if outcome.status == Status.FAILED and entry["symptom"] in outcome.detail:
                return Outcome(Status.LISTED, outcome.detail)
            found = f"{outcome.status.value}: {outcome.detail}"
            return Outcome(Status.FAILED, f'expectations.toml expects a failure with "{entry["symptom"]}"; {found}')
    return outcome


def run_suite(suite: str, tests: dict[str, Test], runners: Queue[Runner], verbose: bool) -> Counter[Status]:
    def run(name: str) -> Outcome:
        runner = runners.get()
        runner.debug = "fatal" if suite == "models" else "1"
        try:
            return apply_expectations(name, tests[name](runner))
        finally:
            runners.put(runner)

    counts: Counter[Status] = Counter()
    with ThreadPoolExecutor(runners.qsize()) as pool:
        for name, outcome in zip(tests, pool.map(run, tests), strict=True):
            counts[outcome.status] += 1
            if verbose or suite == "models" or outcome.status == Status.FAILED:
                print(f"{suite} {name}: {outcome.status.value} {outcome.detail}", flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", type=Path, help="onnxruntime_runner.exe, which the script passes")
    parser.add_argument("suite", nargs="?", choices=SUITES, help="only this suite")
    parser.add_argument("--filter", action="append", metavar="TEXT", help="only tests whose name contains TEXT")
    parser.add_argument("--verbose", action="store_true", help="print every test's outcome")
    options = parser.parse_args()

    runners: Queue[Runner] = Queue()
    for _ in range(min(os.cpu_count() or 1, 8)):
        runners.put(Runner(options.runner))
    results = {}
    try:
        for suite in [options.suite] if options.suite else SUITES:
            tests = {
                name: test for name, test in SUITES[suite]().items() if any(map(name.count, options.filter or [""]))
            }
            results[suite] = run_suite(suite, tests, runners, options.verbose)
    finally:
        while not runners.empty():
            runners.get().close()

    for suite, counts in results.items():
        print(f"{suite}: {counts.total()} tests")
        for status in Status:
            if counts[status] or status == Status.FAILED:
                print(f"{counts[status]:6} {status.value}")

    # A data type that dmlref stopped offering would otherwise just move tests to the CPU provider.
    if "nodes" in results and not options.filter and results["nodes"][Status.PASSED] != EXPECTATIONS["nodes_passed"]:
        print(f"expectations.toml expects {EXPECTATIONS['nodes_passed']} node tests to pass", file=sys.stderr)
        return 1
    total: Counter[Status] = sum(results.values(), Counter())
    return 1 if total[Status.FAILED] else 0 if total else 2


if __name__ == "__main__":
    sys.exit(main())
