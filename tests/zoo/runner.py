"""A NumPy backend for packed, unfused float tensors, into which the bugs of bugs.py can be planted.

PYTHONPATH=python dmlref check suite --backend "python3 tests/zoo/runner.py scan-has-no-carry"
"""

import argparse
import collections
import json
from pathlib import Path

import kernels
import operators
from bugs import BUGS, LOST_TERMS

import dmlref

KNOWN = BUGS | LOST_TERMS


class Zoo:
    """Stands in for the module `kernels`. A case meets at most one bug: of those that apply, the least used."""

    def __init__(self, names, most_uses):
        self.names, self.most_uses = names, most_uses
        self.uses = collections.Counter()
        self.bug_of_case = {}
        self.case_name = ""

    def __getattr__(self, kernel):
        def run(*arguments):
            names = [name for name in self.names if KNOWN[name].kernel == kernel and KNOWN[name].applies(*arguments)]
            if self.case_name not in self.bug_of_case and names:
                least_used = min(names, key=self.uses.__getitem__)
                if self.uses[least_used] < self.most_uses:
                    self.uses[least_used] += 1
                    self.bug_of_case[self.case_name] = least_used
            name = self.bug_of_case.get(self.case_name)
            return (KNOWN[name].run if name in names else getattr(kernels, kernel))(*arguments)

        return run

    def run(self, case):
        self.case_name = case.name
        return operators.run(case, self)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help=f"any of {', '.join(KNOWN)}")
    parser.add_argument("--most-uses", type=int, default=10**9, help="plant each bug in at most this many cases")
    parser.add_argument("--log", type=Path, help="a JSON file that gets each case's bug")
    arguments = parser.parse_args()
    if unknown := set(arguments.bugs) - set(KNOWN):
        parser.error(f"there is no bug {', '.join(unknown)}")
    zoo = Zoo(arguments.bugs, arguments.most_uses)
    dmlref.serve(zoo.run, "the zoo")
    if arguments.log:
        arguments.log.write_text(json.dumps(zoo.bug_of_case))


if __name__ == "__main__":
    main()
