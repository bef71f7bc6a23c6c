"""A runner for ELEMENT_WISE_ADD that misbehaves as a case's name says. It notes each start in starts.txt.

An argument is a JSON object with more keys for the greeting.
"""

import array
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

NPY_HEADER_BYTES = 128


def detach():
    """Starts a child in a session of its own, which keeps stdin, stdout and stderr open."""
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    Path("detached.txt").write_text(str(child.pid))


def add_files(case):
    first, second = (Path(case["inputs"][name]["sourcePath"]).read_bytes() for name in ("ATensor", "BTensor"))
    pairs = zip(*(array.array("f", content[NPY_HEADER_BYTES:]) for content in (first, second)), strict=True)
    path = Path(case["npyFolder"]) / "sum.npy"
    path.write_bytes(first[:NPY_HEADER_BYTES] + array.array("f", map(sum, pairs)).tobytes())
    return {"sourcePath": str(path)}


with Path("starts.txt").open("a") as starts:
    print(os.getpid(), file=starts)
if Path("dead.txt").exists():
    sys.exit(9)
print("a banner from some library")
extras = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}
print(json.dumps({"format": "dmlref-runner/1", "backend": "adder", **extras}), flush=True)
name = ""
for line in sys.stdin:
    with Path("requests.jsonl").open("a") as requests:
        requests.write(line)
    case = json.loads(line)
    assert not {"expected", "error", "tolerance"} & case.keys()
    name = case["name"]
    answer = {"name": "another" if name == "renamed" else name}
    if name.startswith("detach"):
        detach()
    if name == "fatal crash":
        Path("dead.txt").touch()
    if name.endswith("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    elif name.endswith("hang"):
        Path("hanging.txt").touch()
        time.sleep(600)
    elif name == "garbage":
        print("{oops", flush=True)
    elif name.startswith("unsupported"):
        answer["unsupported"] = "not today"
    elif "inputs" not in case:
        answer["error"] = "E_INVALIDARG"
    elif isinstance(case["inputs"]["ATensor"], dict):
        answer["outputs"] = {"OutputTensor": add_files(case)}
    else:
        pairs = zip(case["inputs"]["ATensor"], case["inputs"]["BTensor"], strict=True)
        answer["outputs"] = {"OutputTensor": [a + b + (a == 13) for a, b in pairs]}
    print(json.dumps(answer), flush=True)
if name == "corrupts the heap":
    os.kill(os.getpid(), signal.SIGKILL)
