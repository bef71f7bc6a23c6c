"""Runs float32 graphs of ACTIVATION_LINEAR nodes. Its arguments plant a fault of 1%: NODE, or NODE FUSED_WITH."""

import json
import struct
import sys

faulty, *fused_with = sys.argv[1:] or [None]


def linear(desc, values, factor):
    results = [(desc["Alpha"] * value + desc["Beta"]) * factor for value in values]
    return list(struct.unpack(f"{len(values)}f", struct.pack(f"{len(values)}f", *results)))


def run(case):
    if "graph" not in case:
        factor = 1.01 if faulty == "all" else 1
        return {"OutputTensor": linear(case["desc"], case["inputs"]["InputTensor"], factor)}
    graph, values = case["graph"], dict(case["inputs"])
    hidden = {
        node["name"] for node in graph["nodes"] if node["name"] + ".OutputTensor" not in graph["outputs"].values()
    }
    for node in graph["nodes"]:
        factor = 1.01 if faulty in (node["name"], "all") and hidden.issuperset(fused_with) else 1
        values[node["name"] + ".OutputTensor"] = linear(node["desc"], values[node["inputs"]["InputTensor"]], factor)
    return {name: values[source] for name, source in graph["outputs"].items()}


print(json.dumps({"format": "dmlref-runner/1", "backend": "linear graphs"}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"name": request["name"], "outputs": run(request)}), flush=True)
