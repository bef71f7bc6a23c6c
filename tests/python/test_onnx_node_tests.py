"""ONNX's own node tests: each is converted to a case, by which its expected outputs are judged.

With `-s` it lists the tests that do not convert, by cause.
"""

import collections
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import dmlref
from dmlref.onnx import model_to_case

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
# The expected values of the first three are written with four decimals. The others wrap where ONNX says to saturate.
WRONG = re.compile(r"test_(averagepool_2d_ceil_last_window_starts_on_pad|roialign_aligned_.*|qlinearmatmul_.D_int8_.*)")


def tensors(folder, kind, described):
    if any(not item.type.HasField("tensor_type") for item in described):
        raise dmlref.Unsupported("sequences and optional values")
    files = (folder / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(len(described)))
    return {
        item.name: numpy_helper.to_array(onnx.load_tensor(file)) for item, file in zip(described, files, strict=True)
    }


def verdict_of(folder):
    model = onnx.load(folder / "model.onnx")
    feeds, expected = tensors(folder, "input", model.graph.input), tensors(folder, "output", model.graph.output)
    case = model_to_case(model, feeds)
    assert set(case.graph["outputs"]) == {name for name, array in expected.items() if array.size}
    for name in case.graph["outputs"]:
        assert case.tensor(name)["Sizes"] == list(np.atleast_1d(expected[name]).shape), folder.name
    return case.judge({name: expected[name] for name in case.graph["outputs"]})


@pytest.mark.skipif(not FOLDER.is_dir(), reason="this package of ONNX lacks its test data")
def test_expected_outputs_pass():
    passed, others, causes = 0, {}, collections.defaultdict(list)
    for folder in sorted(FOLDER.iterdir()):
        try:
            verdict = verdict_of(folder)
        except dmlref.Error as error:
            causes[re.sub(r"^the model: (the node '.*?': )?", "", str(error))[:110]].append(folder.name)
            continue
        passed += verdict.passed
        others |= {} if verdict.passed else {folder.name: verdict}
    print(f"\nONNX {onnx.__version__}: {passed} pass, {sum(map(len, causes.values()))} do not convert")
    for cause, names in sorted(causes.items(), key=lambda item: -len(item[1])):
        print(f"{len(names):4} {cause} ({names[0]})")
    for name, verdict in others.items():
        print(name, verdict.status, verdict.reason)
    assert not [name for name in others if not WRONG.fullmatch(name)]
    assert passed >= 1000
