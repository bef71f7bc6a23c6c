"""Graphs through the command: the node at fault in each report, shrinking, and generated graphs."""

import shlex
import sys

from harness import HERE, CommandTest, tensor


def chain(count=40):
    desc = {"InputTensor": tensor([3, 4]), "OutputTensor": tensor([3, 4]), "Alpha": 0.875, "Beta": 0.25}
    names = ["x", *(f"<n{index}>" for index in range(count))]
    nodes = [
        {"name": name, "type": "ACTIVATION_LINEAR", "desc": desc, "inputs": {"InputTensor": before}}
        for before, name in zip(names, names[1:], strict=False)
    ]
    graph = {"inputs": ["x"], "nodes": nodes, "outputs": {"y": names[-1]}}
    return {"name": "chain", "graph": graph, "inputs": {"x": [index / 7 for index in range(12)]}}


def backend(*fault):
    return ["--backend", shlex.join([sys.executable, str(HERE / "faulty_graph_runner.py"), *fault])]


class GraphsTest(CommandTest):
    def test_every_report_names_the_node(self):
        cases = self.cases(chain())
        sound = self.rows("check", cases, *backend())["chain"]
        self.assertEqual(sound["nodes"], {"count": 40, "passing": 40, "method": "in-graph"})
        self.assertNotIn("first_failing_node", sound)

        reports = ["--report", "r.json", "--report", "r.html", "--report", "r.xml"]
        output = self.dmlref("check", cases, *backend("<n17>"), *reports, status=1)
        self.assert_says(output, 'node 17 "<n17>" (ACTIVATION_LINEAR) is the first to fail', "Error along the graph")
        self.assertRegex(output, r"> +18 +1\.0e-02 +#+ +\S+ +<n17>")
        [row] = self.read("r.json")["cases"]
        self.assertEqual((row["first_failing_node"], row["operator"]), ("<n17>", "GRAPH"))
        self.assertLess(row["error_trace"][16]["relative_error"], 1e-6)
        for name in ("r.html", "r.xml"):
            text = (self.folder / name).read_text(encoding="utf-8")
            self.assertIn("&#60;n17&#62;", text)
            self.assertNotIn("<n17>", text)
        self.assertIn('aria-label="error along the graph"', (self.folder / "r.html").read_text(encoding="utf-8"))

    def test_a_fault_that_fades_before_the_output_is_found_by_default(self):
        cases = self.cases(chain(200))
        self.dmlref("check", cases, *backend("<n3>"), "--no-localize")
        self.assertEqual(self.rows("check", cases, *backend("<n3>"), status=1)["chain"]["first_failing_node"], "<n3>")

    def test_shrinking_keeps_the_nodes_that_matter(self):
        cases = self.cases(chain())
        for fault, kept in [(["<n17>"], ["<n17>"]), (["<n17>", "<n16>"], ["<n16>", "<n17>"]), (["all"], None)]:
            row = self.rows("check", cases, *backend(*fault), "--shrink", "small", status=1)["chain"]
            [small] = self.read(row["shrunk"])["cases"]
            if kept:
                self.assertEqual([node["name"] for node in small["graph"]["nodes"]], kept)
                self.assertEqual(row.get("failing_subgraph", ["<n17>"]), kept)
            else:
                self.assertEqual(len(small["inputs"]["InputTensor"]), 1)
            self.dmlref("check", row["shrunk"], *backend(*fault), status=1)
            self.dmlref("check", row["shrunk"], *backend())

    def test_compare_names_the_node_from_intermediates(self):
        cases = self.cases(chain())
        self.dmlref("run", cases, *backend("<n17>"), "--out", "plain.json")
        self.assertNotIn("first_failing_node", self.rows("compare", cases, "plain.json", status=1)["chain"])
        self.dmlref("run", cases, *backend("<n17>"), "--out", "all.json", "--intermediates")
        self.assertEqual(self.rows("compare", cases, "all.json", status=1)["chain"]["first_failing_node"], "<n17>")

        outputs = self.read("all.json")["results"][0]["outputs"]
        outputs = {name.removesuffix(".OutputTensor"): values for name, values in outputs.items()}
        results = self.results({"name": "chain", "outputs": outputs})
        self.assertEqual(self.rows("compare", cases, results, status=1)["chain"]["first_failing_node"], "<n17>")
        results = self.results({"name": "chain", "outputs": outputs | {"<n99>": outputs["y"]}})
        self.assertIn("<n99>", self.dmlref("compare", cases, results, status=1))

    def test_an_overflow_of_the_model_is_named(self):
        half = tensor([2], "FLOAT16")
        both = {"ATensor": half, "BTensor": half, "OutputTensor": half}
        nodes = [
            {
                "name": "square",
                "type": "ELEMENT_WISE_MULTIPLY",
                "desc": both,
                "inputs": {"ATensor": "x", "BTensor": "x"},
            },
            {
                "name": "unit",
                "type": "ELEMENT_WISE_DIVIDE",
                "desc": both,
                "inputs": {"ATensor": "x", "BTensor": "square"},
            },
        ]
        graph = {"inputs": ["x"], "nodes": nodes, "outputs": {"y": "unit"}}
        cases = self.cases({"name": "norm", "graph": graph, "inputs": {"x": [795, 2]}})
        self.assertIn("square", self.dmlref("check", cases, "--allow-inconclusive", "--report", "r.json"))
        self.assertEqual(self.read("r.json")["cases"][0]["overflowing_node"], "square")

    def test_generated_graphs_pass_and_so_does_their_capture(self):
        self.dmlref("generate", "--operator", "graph", "--out", "suite")
        names = [case["name"] for case in self.read("suite/GRAPH-seed1.json")["cases"]]
        self.assertEqual(len(names), 34)
        for precision in ("reference", "fast"):
            statuses = self.statuses("check", "suite", environment={"DMLREF_PRECISION": precision})
            self.assertEqual(statuses, dict.fromkeys(names, "pass"))
        for mode, count in [("all", 56), ("graphs", 1)]:
            capture = {"DMLREF_CAPTURE": mode, "DMLREF_CAPTURE_MODE": mode}
            self.dmlref("run", "suite", "--filter", "*decoder-float16", "--out", "out.json", environment=capture)
            self.assertEqual(list(self.statuses("check", mode).values()), ["pass"] * count)
            self.dmlref("check", mode, "--exact")

    def test_generated_graphs_keep_to_the_scope(self):
        self.dmlref(
            "generate", "--operator", "GRAPH", "--out", "s", "--type", "FLOAT16", "--no-bindings", "--no-strides"
        )
        text = (self.folder / "s/GRAPH-seed1.json").read_text()
        self.assertIn("like-nodes-float16", text)
        for word in ("FLOAT32", "OWNED", "softmax-float16"):
            self.assertNotIn(word, text)
