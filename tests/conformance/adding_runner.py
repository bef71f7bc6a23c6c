"""A runner for ELEMENT_WISE_ADD that misbehaves as a case's name says. It notes each start in starts.txt."""

import json
import os
import signal
import sys
import time
from pathlib import Path

with Path("starts.txt").open("a") as starts:
    print(os.getpid(), file=starts)
print("a banner from some library")
print(json.dumps({"format": "dmlref-runner/1", "backend": "adder"}), flush=True)
for line in sys.stdin:
    case = json.loads(line)
    assert not {"expected", "error", "tolerance"} & case.keys()
    name = case["name"]
    answer = {"name": "another" if name == "renamed" else name}
    if name == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif name == "hang":
        Path("hanging.txt").touch()
        time.sleep(600)
    elif name == "garbage":
        print("{oops", flush=True)
    elif name == "unsupported":
        answer["unsupported"] = "not today"
    elif "inputs" not in case:
        answer["error"] = "E_INVALIDARG"
    else:
        pairs = zip(case["inputs"]["ATensor"], case["inputs"]["BTensor"], strict=True)
        answer["outputs"] = {"OutputTensor": [a + b + (a == 13) for a, b in pairs]}
    print(json.dumps(answer), flush=True)
