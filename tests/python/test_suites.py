"""Case files, runners and the pytest decorator, against the command."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

import dmlref

RUNNER = """
import dmlref, numpy as np

def run(case):
    print("chatter must not spoil the protocol {")
    if case.operator == "JOIN":
        return np.concatenate([case.input(f"InputTensors[{i}]") for i in range(case["InputCount"])], case["Axis"])
    if case.operator == "SPLIT":
        ends = np.cumsum([piece["Sizes"][case["Axis"]] for piece in case["OutputTensors"]])
        return {"OutputTensors": np.split(case.input(), ends[:-1], case["Axis"])}
    if case.operator == "ELEMENT_WISE_NEGATE":
        return case.input()
    if case.operator == "ELEMENT_WISE_SIGN":
        return 1 / 0
    raise dmlref.Unsupported("not yet")

dmlref.serve(run, "NumPy", profile="tf32")
"""


def command(folder, *arguments):
    """The exit status, and the report."""
    words = [sys.executable, "-m", "dmlref", *map(str, arguments), "--report", "report.json"]
    status = subprocess.run(words, cwd=folder, capture_output=True).returncode
    return status, json.loads((folder / "report.json").read_text())


def test_the_shipped_suite_survives_reading_and_writing(tmp_path):
    suite = dmlref.read_suite()
    dmlref.write_suite(tmp_path / "copy.json", suite)
    status, report = command(tmp_path, "check", "copy.json")
    assert status == 0 and report["summary"]["passed"] == len(suite) > 100
    for copy in dmlref.read_suite(tmp_path):
        original = suite[copy.name]
        assert copy.definition == original.definition
        for ours, theirs in ((copy.inputs, original.inputs), (copy.expected, original.expected)):
            assert {slot: str(x.tolist()) for slot, x in ours.items()} == {
                slot: str(x.tolist()) for slot, x in theirs.items()
            }


def test_the_expected_values_of_the_shipped_suite_pass():
    judged = 0
    for case in dmlref.read_suite():
        computed = {} if case.is_invalid else case.compute()
        if (
            computed
            and computed.keys() == case.expected.keys()
            and not any(map(np.ma.is_masked, case.expected.values()))
        ):
            outputs = {slot: dmlref.arrays.view_of(x, case.tensor(slot)) for slot, x in case.expected.items()}
            assert case.judge(outputs).status != "fail", case
            assert case.judge(computed).status != "fail", case
            judged += 1
    assert judged > 100


def test_files_as_users_write_them(tmp_path):
    tensor = '{"DataType": "float32", "Sizes": [3]}'
    text = f"""{{"format": "dmlref-cases/1", "cases": [ // by hand
        {{"name": "größe", "type": "element_wise_negate", "desc": {{"InputTensor": {tensor}, "OutputTensor": {tensor}}},
         "inputs": {{"InputTensor": {{"valueCount": 3, "valueStart": 1, "valueDelta": 2}}}},}},
        {{"name": "bad", "type": "GEM", "desc": {{}}}}]}}"""
    (tmp_path / "Hand.JSON").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "results.json").write_text('{"format": "dmlref-results/1", "results": []}')
    suite = dmlref.read_suite(tmp_path)
    assert suite["größe"].compute()["OutputTensor"].tolist() == [-1, -3, -5]
    with pytest.raises(dmlref.Error, match="GEMM"):
        suite["bad"]
    for arguments, message in (
        ([tmp_path / "results.json"], "no cases"),
        ([tmp_path / "absent"], "absent"),
        ([tmp_path] * 2, "two cases"),
    ):
        with pytest.raises(dmlref.Error, match=message):
            dmlref.read_suite(*arguments)
    with pytest.raises(dmlref.Error, match="no case has a name"):
        dmlref.read_suite(tmp_path, filter="GEMM/*")


def test_a_case_reads_no_file_outside_the_folders_given(tmp_path):
    np.save(tmp_path / "private.npy", np.float32([4]))
    written = dmlref.operator_case("ELEMENT_WISE_SQRT", InputTensor=np.float32([0])).definition
    document = {
        "format": "dmlref-cases/1",
        "cases": [written | {"inputs": {"InputTensor": {"sourcePath": "../private.npy"}}}],
    }
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "case.json").write_text(json.dumps(document))
    with pytest.raises(dmlref.Error, match="private.npy"):
        list(dmlref.read_suite(tmp_path / "theirs"))
    (case,) = dmlref.read_suite(tmp_path / "theirs", allow_folders=[tmp_path])
    assert case.input().tolist() == [4]
    dmlref.write_results(lambda case: case.input(), [tmp_path / "theirs"], tmp_path / "results.json")
    (result,) = json.loads((tmp_path / "results.json").read_text())["results"]
    assert "outside the folders" in result["message"] and "outputs" not in result
    with pytest.raises(dmlref.Error, match="another name"):
        dmlref.write_results(lambda case: case.input(), [tmp_path / "theirs"], tmp_path / "theirs" / "case.json")


def test_a_saved_failure_fails_in_the_command(tmp_path):
    x = np.linspace(1, 2, 5000, dtype=np.float32)
    y = np.sqrt(x)
    dmlref.assert_close(y, "ELEMENT_WISE_SQRT", InputTensor=x, save_failure=tmp_path / "failure.json")
    assert not list(tmp_path.iterdir())
    y[77] = np.nan
    verdict = dmlref.judge(y, "ELEMENT_WISE_SQRT", InputTensor=x, save_failure=tmp_path / "failure.json")
    status, report = command(tmp_path, "compare", "failure.json", "failure.results.json")
    assert status == 1
    assert report["cases"][0]["tensors"][0]["worst"]["coordinates"] == [*verdict.tensors[0].worst.coordinates] == [77]


def test_a_function_is_a_runner(tmp_path):
    operators = ["JOIN", "SPLIT", "ELEMENT_WISE_NEGATE", "ELEMENT_WISE_SIGN", "TILE"]
    suite = dmlref.generate_suite(tmp_path / "suite", quick=True, operator=operators, seed=3, elements=3000)
    (tmp_path / "runner.py").write_text(RUNNER)
    status, report = command(tmp_path, "check", "suite", "--backend", shlex.join([sys.executable, "runner.py"]))
    assert status == 1 and report["backend"] == "NumPy"
    found = {operator: set() for operator in operators}
    for row in report["cases"]:
        if not suite[row["name"]].is_invalid:
            found[row["operator"]].add(row["status"])
    assert found["JOIN"] == found["SPLIT"] == {"pass"} and found["TILE"] == {"skip"}
    assert "fail" in found["ELEMENT_WISE_NEGATE"] and found["ELEMENT_WISE_SIGN"] == {"fail"}


def test_a_test_runs_for_each_case(tmp_path):
    cases = [
        dmlref.operator_case(f"ELEMENT_WISE_{name}", InputTensor=np.float32([1, -2]))
        for name in ("ABS", "NEGATE", "EXP")
    ]
    dmlref.write_suite(tmp_path / "suite.json", cases)
    (tmp_path / "test_mine.py").write_text(
        "import dmlref\n"
        "@dmlref.parametrize('suite.json')\n"
        "def test_backend(case, tmp_path):\n"
        "    if case.operator.endswith('EXP'): raise dmlref.Unsupported('later')\n"
        "    dmlref.assert_close(abs(case.input()), case)\n"
    )
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]
    output = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed, 1 skipped" in output and "test_backend[ELEMENT_WISE_NEGATE]" in output
