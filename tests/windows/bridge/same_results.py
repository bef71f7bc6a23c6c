"""Fails unless two result files of `dmlref run` hold the same values, digit for digit."""

import json
import sys
from pathlib import Path


def results(path):
    # Numbers stay text: as floats, 0.0 and -0.0 would be equal.
    document = json.loads(Path(path).read_text(encoding="utf-8"), parse_float=str, parse_int=str)
    return {row["name"]: (row.get("outputs"), row.get("error")) for row in document["results"]}


first, second = map(results, sys.argv[1:])
different = sorted(name for name in first.keys() | second.keys() if first.get(name) != second.get(name))
computed = sum(outputs is not None for outputs, _ in first.values())
if different or computed == 0:
    sys.exit(f"{len(different)} of {len(first)} results differ: {', '.join(different[:10])}")
print(f"{len(first)} results are the same, {computed} of them with values")
