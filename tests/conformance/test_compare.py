"""Judging results from elsewhere, and the reports."""

import json
import os
import re
import shlex
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

from harness import HERE, PROGRAM, CommandTest, add_case, copy_case, invalid_case, result, tensor, wrong_case


class Compare(CommandTest):
    def test_any_of_the_elements_that_share_a_place_may_be_written_last(self):
        outputs = {"first": [11, 22, 44], "second": [11, 33, 44], "wrong-elsewhere": [11, 33, 45]}
        cases = [add_case(name, expected=None, tolerance=None) for name in outputs]
        for case in cases:
            case["desc"]["OutputTensor"]["Strides"] = [1, 1]
        results = self.results(*(result(name, values) for name, values in outputs.items()))
        statuses = self.statuses("compare", self.cases(*cases), results, status=1)
        self.assertEqual(statuses, {"first": "pass", "second": "pass", "wrong-elsewhere": "fail"})

    def test_a_gradient_that_goes_axis_by_axis_may_overflow_between_axes(self):
        pooling = {"InputGradientTensor": tensor([1, 1, 1, 3]), "OutputGradientTensor": tensor([1, 1, 2, 3])}
        pooling |= {"Strides": [1, 1], "WindowSize": [2, 3], "StartPadding": [0, 1], "EndPadding": [0, 1]}
        pooling |= {"DimensionCount": 2, "IncludePadding": False}
        resampling = {"InputGradientTensor": tensor([3, 1]), "OutputGradientTensor": tensor([1, 2])}
        resampling |= {"Scales": [3, 0.5], "InputPixelOffsets": [-0.5, -0.5], "OutputPixelOffsets": [0.5, 0.5]}
        resampling |= {"DimensionCount": 2, "InterpolationMode": "LINEAR"}
        for name, desc, huge, shares in [
            ("AVERAGE_POOLING_GRAD", pooling, 3e38, [5 / 12, 2 / 3, 5 / 12] * 2),
            ("RESAMPLE_GRAD", resampling, 2e38, [1.5, 1.5]),
        ]:
            cases, results = [], []
            for size, x in {"huge": huge, "safe": huge / 4}.items():
                cases.append({"name": size, "type": name, "desc": desc, "inputs": {"InputGradientTensor": [x] * 3}})
                values = ["inf" if i == 1 else share * x for i, share in enumerate(shares)]
                results.append({"name": size, "outputs": {"OutputGradientTensor": values}})
            statuses = self.statuses("compare", self.cases(*cases), self.results(*results), status=1)
            self.assertEqual([size for size, status in statuses.items() if status == "fail"], ["safe"], name)

    def test_a_node_may_read_the_padding_of_an_earlier_output_as_a_narrower_type(self):
        wide = tensor([1], "FLOAT64", TotalTensorSizeInBytes=12)
        nodes = [
            {"name": name, "type": "ELEMENT_WISE_IDENTITY", "inputs": {"InputTensor": source}}
            | {"desc": {"InputTensor": desc, "OutputTensor": desc}}
            for name, source, desc in [("a", "x", wide), ("b", "a.OutputTensor", tensor([3], "UINT32"))]
        ]
        graph = {"inputs": ["x"], "nodes": nodes, "outputs": {"y": "b.OutputTensor"}}
        cases = self.cases({"name": "padded", "graph": graph, "inputs": {"x": [1]}})
        self.dmlref("compare", cases, self.results({"name": "padded", "outputs": {"y": [0, 0x3FF00000, 0]}}))

    def test_results_are_held_to_the_bounds_and_not_to_the_tolerance(self):
        exp = {**copy_case([1], name="near", expected={"OutputTensor": [2.7182817]}), "type": "ELEMENT_WISE_EXP"}
        cases = self.cases({**exp, "tolerance": {"ulp": 0}}, {**exp, "name": "far", "tolerance": {"abs": 1}})
        results = self.results(result("near", [2.718282]), result("far", [2.72]))
        self.assertEqual(self.statuses("compare", cases, results, status=1), {"near": "pass", "far": "fail"})
        self.assertEqual(self.statuses("compare", cases, results, "--exact", status=1)["near"], "fail")

    def test_exact_tells_the_zeros_apart_but_not_the_nans(self):
        cases = self.cases(copy_case([-0.0], name="zero"), copy_case(["nan"], name="nan"))
        results = self.results(result("zero", [0]), result("nan", ["-nan"]))
        self.assertEqual(self.statuses("compare", cases, results, "--exact", status=1), {"zero": "fail", "nan": "pass"})

    def test_profiles_and_the_half_precision_flag(self):
        case = add_case(inputs={"ATensor": [1.0001, 2, 3, 4], "BTensor": [10, 20, 30, 40]}, expected=None)
        results = self.results(result("add", [11, 22, 33, 44]))
        self.dmlref("compare", self.cases(case), results, status=1)
        self.dmlref("compare", self.cases(case), results, "--profile", "HALF")
        self.dmlref("compare", self.cases({**case, "executionFlags": ["ALLOW_HALF_PRECISION_COMPUTATION"]}), results)

    def test_a_null_excuses_an_element_only_in_the_case(self):
        cases = self.cases(add_case("excused", expected={"OutputTensor": [11, None, 33, 44]}), add_case("unwritten"))
        results = self.results(result("excused", [11, 99, 33, 44]), result("unwritten", [None] * 4))
        output = self.dmlref("compare", cases, results, status=1)
        self.assert_says(output, "FAIL unwritten", "never written", "1 passed, 1 failed")

    def test_each_kind_of_bad_result_fails_its_case_alone(self):
        results = {
            "has 3 elements": result("short", [11, 22, 33]),
            "no OutputTensor": {"name": "empty", "outputs": {}},
            "E_FAIL: sorry": {"name": "refused", "error": "E_FAIL", "message": "sorry"},
            "wrote past": {**result("overrun", [11, 22, 33, 44]), "overruns": ["OutputTensor"]},
        }
        cases = self.cases(add_case(), invalid_case(), *(add_case(row["name"]) for row in results.values()))
        file = self.results(result("add", [11, 22, 33, 44]), result("invalid", [0] * 4), *results.values())
        rows = self.rows("compare", cases, file, status=1)
        self.assertEqual([name for name, row in rows.items() if row["status"] != "fail"], ["add"])
        for message, row in results.items():
            self.assertIn(message, rows[row["name"]]["message"])
        self.assert_says(rows["invalid"]["message"], "accepted", "BTensor")

    def test_missing_results(self):
        cases = self.cases(add_case(), add_case("missing"))
        results = self.results(result("add", [11, 22, 33, 44]))
        self.assertIn("FAIL missing", self.dmlref("compare", cases, results, status=1))
        self.assertEqual(self.statuses("compare", cases, results, "--allow-missing")["missing"], "skip")
        self.assertIn("nothing was judged", self.dmlref("compare", cases, self.results(), "--allow-missing", status=2))

    def test_a_result_given_twice_is_refused(self):
        results = self.results(result("add", [0] * 4), result("add", [11, 22, 33, 44]))
        self.assertIn("earlier result", self.dmlref("compare", self.cases(add_case()), results, status=2))

    def test_what_run_writes_passes(self):
        for flags in ([], ["--npy"]):
            self.dmlref("run", HERE / "fixtures/cases-1.json", "--out", "new/results.json", *flags)
            self.dmlref("compare", HERE / "fixtures/cases-1.json", "new/results.json", "--exact")
        self.assertIn("sourcePath", self.read("new/results.json")["results"][0]["outputs"]["OutputTensor"])

    def test_run_records_the_backend_and_refusals(self):
        cases = self.cases({**invalid_case(), "error": None})
        self.dmlref("run", cases, "--out", "out.json", environment={"DMLREF_THREADS": "7"})
        written = self.read("out.json")
        self.assertRegex(written["backend"], r"^dmlref [\d.]+, reference, \w+, 7 threads$")
        self.assertEqual(written["results"][0]["error"], "E_INVALIDARG")
        self.assertIn("BTensor", written["results"][0]["message"])


class Version1(CommandTest):
    """The fixtures were written by the first release. They never change, and every release must open them."""

    def test_cases(self):
        # The debug layer must find nothing to say about the way that the command uses DirectML.
        output = self.dmlref("check", HERE / "fixtures/cases-1.json", "--debug-layer")
        self.assertTrue(output.startswith("6 passed, 0 failed, 0 skipped"), output)

    def test_results_and_report(self):
        fixtures = HERE / "fixtures"
        self.dmlref("compare", fixtures / "cases-1.json", fixtures / "results-1.json", "--report", "r.json", status=1)
        self.assert_keeps(self.read(fixtures / "report-1.json"), self.read("r.json"))

    def test_runner(self):
        answers = HERE / "fixtures/runner-1-answers.jsonl"
        replay = 'exec 3<"$0"; while read -r line <&3; do printf "%s\\n" "$line"; read -r request || break; done'
        backend = shlex.join(["sh", "-c", replay, str(answers)])
        output = self.dmlref("check", HERE / "fixtures/cases-1.json", "--backend", backend, "--no-localize")
        self.assertTrue(output.startswith("6 passed, 0 failed, 0 skipped"), output)

        served = self.dmlref("serve", input=(HERE / "fixtures/runner-1-requests.jsonl").read_text())
        for old, new in list(zip(answers.read_text().splitlines(), served.splitlines(), strict=True))[1:]:
            self.assert_keeps(json.loads(old), json.loads(new))

    def test_spec(self):
        old, new = self.read(HERE / "fixtures/spec-1.json"), json.loads(self.dmlref("spec", "gemm", "--json"))
        for text in ("behaviour", "errorBound", "openPoints", "credit"):
            self.assertIs(type(old.pop(text)), type(new[text]))
        self.assert_keeps(old, new)
        self.dmlref("check", self.cases(old["example"]))

    def assert_keeps(self, old, new, key=""):
        if isinstance(old, dict):
            for member, value in old.items():
                self.assert_keeps(value, new[member], member)
        elif isinstance(old, list) and key in ("cases", "tensors", "fields"):
            for pair in zip(old, new, strict=True):
                self.assert_keeps(*pair)
        elif key not in ("message", "repeat", "limit", "error_over_bound", "likely_causes", "rms", "rms_limit"):
            self.assertEqual(old, new, key)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


class Reports(CommandTest):
    NAME = '<script>alert("&amp;")</script> ]]> é'

    def report(self, name, *cases):
        self.dmlref("check", self.cases(*cases), "--report", name, "--report", "also.json", status=1)
        return (self.folder / name).read_text(encoding="utf-8")

    def test_json(self):
        self.report("r.json", add_case(), wrong_case(self.NAME))
        report = self.read("r.json")
        self.assertEqual(report["summary"], {"passed": 1, "failed": 1, "skipped": 0, "inconclusive": 0})
        self.assertEqual(report["cases"][1]["name"], self.NAME)
        worst = report["cases"][1]["tensors"][0]["worst"]
        self.assertEqual((worst["coordinates"], worst["actual"], worst["ulp_error"]), ([1, 0], 33, 2**17))

    def test_a_closed_pipe_costs_no_report(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        command = [PROGRAM, "check", self.cases(wrong_case()), "--report", "r.json"]
        subprocess.run(command, cwd=self.folder, stdout=writer, check=False)
        self.assertEqual(self.read("r.json")["summary"]["failed"], 1)

    def test_junit(self):
        xml = self.report("r.xml", add_case("bell\a\uffff"), wrong_case(self.NAME))
        suite = ElementTree.fromstring(xml).find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("2", "1"))
        failed = suite.findall("testcase")[1]
        self.assertEqual(failed.get("name"), self.NAME)
        self.assertIn("0x42040000", failed.find("failure").text)

    def test_html_stands_alone_and_keeps_text_as_text(self):
        page = Page(self.report("r.html", copy_case([1], "INT8"), wrong_case(self.NAME)))
        self.assert_says(page.text, self.NAME, "ELEMENT_WISE_IDENTITY", "INT8", "FLOAT32", "1 of 1")
        self.assertEqual([tag for tag, _ in page.tags].count("script"), 1)
        self.assert_says(page.text, '"Sizes": [2, 2]', "BTensor: 10, 20, 30, 40")
        links = [attributes[key] for _, attributes in page.tags for key in ("href", "src") if key in attributes]
        self.assertEqual(links, ["#" + attributes["id"] for _, attributes in page.tags if "id" in attributes])

    def test_a_heat_map_keeps_one_bad_element_among_many(self):
        case = copy_case({"valueCount": 96 * 960, "value": 1}, sizes=[96, 960], tolerance={})
        case["expected"] = {"OutputTensor": [1] * (96 * 960 - 1) + [2]}
        html = self.report("r.html", case)
        self.assertIn('d="M95 47.5H96"', html)
        self.assert_says(html, "<span>95</span>", "<span>959</span>", "axis 1 across, axis 0 down")
        self.assertLess(len(re.search("<svg.*</svg>", html)[0]), 2000)


class Graphs(CommandTest):
    def graph_case(self, **changes):
        """max(x + [10, 20], 0), whose nodes are not in order of execution."""
        pair = tensor([2])
        unary = {"InputTensor": pair, "OutputTensor": pair}
        binary = {"ATensor": pair, "BTensor": pair, "OutputTensor": pair}
        nodes = [
            {"name": "relu", "type": "ACTIVATION_RELU", "desc": unary, "inputs": {"InputTensor": "sum.OutputTensor"}},
            {"name": "sum", "type": "ELEMENT_WISE_ADD", "desc": binary, "inputs": {"ATensor": "x", "BTensor": "c"}},
            {"name": "c", "constant": {"DataType": "FLOAT32", "values": [10, 20]}},
        ]
        graph = {"inputs": ["x"], "nodes": nodes, "outputs": {"y": "relu", "before": "sum"}}
        return {"name": "graph", "graph": graph, "inputs": {"x": [1, -50]}, **changes}

    def test_a_graph_runs_and_is_judged(self):
        cases = self.cases(self.graph_case())
        self.assertEqual(self.output_of(cases, "y"), [11, 0])
        self.dmlref("check", cases, "--debug-layer")
        results = self.results({"name": "graph", "outputs": {"y": [11, 1], "before": [11, -30]}})
        verdict = self.dmlref("compare", cases, results, status=1)
        self.assertIn('node 0 "relu"', verdict)
        self.assertIn("y: 1 of 2", verdict)

    def test_a_cycle_is_for_the_backend_to_refuse(self):
        case = self.graph_case(inputs=None, error="E_INVALIDARG")
        case["graph"]["nodes"][1]["inputs"]["BTensor"] = "relu"
        self.dmlref("check", self.cases(case))

    def test_a_wrong_name_is_for_the_reader_to_refuse(self):
        case = self.graph_case()
        case["graph"]["outputs"]["y"] = "relv"
        self.assert_says(self.dmlref("check", self.cases(case), status=2), "graph.outputs.y", "did you mean relu?")
