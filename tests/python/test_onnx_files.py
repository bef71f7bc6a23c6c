"""`dmlref onnx` on files: external data, feeds, and files that are damaged or hostile."""

import json
import os
import random
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import Builder, cnn, encoder

import dmlref
from dmlref.onnx import model_to_case
from dmlref.onnx.__main__ import main


def save_external(model, folder):
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    return folder / "model.onnx"


def test_external_data_reaches_any_backend_in_parts(tmp_path):
    model, feeds = encoder(layers=1)
    whole, sizes, sound = model.ByteSize(), [], dmlref.onnx.OnnxRuntime()

    def backend(part, inputs):
        sizes.append(part.ByteSize())
        return sound(part, inputs)

    result = dmlref.check_model(save_external(model, tmp_path), feeds, backend, part_mib=0.03)
    assert result, result
    assert max(sizes) < 0.6 * whole
    with pytest.raises(dmlref.Error, match="give the model's path"):
        dmlref.check_model(onnx.load(tmp_path / "model.onnx", load_external_data=False), feeds)


def test_a_download_cache_of_links_is_read(tmp_path):
    save_external(cnn()[0], tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    assert model_to_case(tmp_path / "snapshot" / "model.onnx").graph["nodes"]


def small():
    b = Builder()
    return b.model(b.node("Elu", "elu", b.node("Add", "add", b.feed("x", b.normal(2, 4), ["n", 4]), b.normal(4))))[0]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../secret.bin"}, "outside the model's folder"),
        ({"location": "{tmp}/secret.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "absent.bin"}, "is not a file"),
        ({"location": "pipe"}, "is not a file"),
        ({"offset": "8"}, "has only 16"),
        ({"offset": "-8"}, "at the offset '-8'"),
        ({"length": "99999999999"}, "its sizes need 16 bytes"),
    ],
)
def test_external_data_must_be_the_models_own(tmp_path, entries, words):
    path = save_external(small(), tmp_path / "model")
    (tmp_path / "secret.bin").write_bytes(bytes(16))
    (path.parent / "link.bin").symlink_to(tmp_path / "secret.bin")
    os.mkfifo(path.parent / "pipe")
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value).format(tmp=tmp_path)
    path.write_bytes(model.SerializeToString())
    with pytest.raises(dmlref.Error, match=f"model.onnx: the tensor 'weight.0' .*{words}"):
        dmlref.check_model(path)


def doubling_functions(model, depth=30, last="Relu"):
    for level in range(depth):
        callee = {"op_type": f"f{level + 1}", "domain": "local"} if level + 1 < depth else {"op_type": last}
        callee |= {"domain": "local"} if last != "Relu" else {}
        nodes = [helper.make_node(inputs=[a], outputs=[b], **callee) for a, b in ("ab", "bc")]
        model.functions.append(helper.make_function("local", f"f{level}", ["a"], ["c"], nodes, model.opset_import))
    model.graph.node[1].op_type, model.graph.node[1].domain = "f0", "local"


def huge_output(model):
    model.graph.initializer.append(numpy_helper.from_array(np.array([2**20, 2**20]), "sizes"))
    model.graph.node.append(helper.make_node("ConstantOfShape", ["sizes"], ["huge"], "fill"))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda m: m.graph.initializer[0].dims.append(2**40), "has 16 bytes"),
        (lambda m: m.graph.initializer[0].dims.append(-1), r"the sizes \[4, -1\]"),
        (lambda m: setattr(m.graph.initializer[0], "data_type", 99), "the type 99"),
        (lambda m: m.graph.node[0].input.append("elu.out"), "depends on its own output"),
        (lambda m: m.graph.node[0].input.append("ghost"), "'add' reads 'ghost', which nothing makes"),
        (lambda m: m.graph.node[1].output.append("x"), "'elu' makes 'x', which already exists"),
        (lambda m: m.graph.ClearField("node"), "not an ONNX model with nodes"),
        (lambda m: setattr(m.graph.input[0].type.tensor_type.shape.dim[0], "dim_value", 2**40), "the limit is 2048"),
        (doubling_functions, "1073741825 nodes"),
        (lambda m: doubling_functions(m, 2, "f0"), "recur"),
        (huge_output, "'fill' makes a tensor of 4194304 MiB"),
    ],
)
def test_a_hostile_model_is_refused_before_it_runs(damage, words):
    model = small()
    damage(model)
    with pytest.raises(dmlref.Error, match=words):
        dmlref.check_model(model, backend=lambda *_: pytest.fail("it ran"))


@pytest.mark.parametrize("contents", [b"", b"version 1\noid sha256:0\n", small().SerializeToString()[:60]], ids=len)
def test_what_is_no_model_is_named(tmp_path, capsys, contents):
    (tmp_path / "model.onnx").write_bytes(contents)
    assert main(["check", str(tmp_path / "model.onnx")]) == 2
    assert "model.onnx: it is not an ONNX model" in capsys.readouterr().err


def test_changed_bytes_give_an_error_or_a_case(tmp_path):
    data, generator, refused = cnn(width=2, size=4)[0].SerializeToString(), random.Random(1), 0
    for _ in range(int(os.environ.get("DMLREF_FUZZ_RUNS", 150))):
        changed = bytearray(data)
        changed[generator.randrange(len(data))] = generator.randrange(256)
        (tmp_path / "model.onnx").write_bytes(changed)
        try:
            model_to_case(tmp_path / "model.onnx", max_tensor_mib=1)
        except dmlref.Error:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(
    ("feeds", "words"),
    [
        ({}, "the feeds lack 'x'"),
        ({"X": np.zeros((2, 4), np.float32)}, "has no input 'X': its inputs are 'x'"),
        ({"x": np.zeros((2, 4))}, "'x' is float64, but the input is float32"),
        ({"x": np.zeros((2, 5), np.float32)}, r"has the sizes \[2, 5\]"),
    ],
)
def test_wrong_feeds_are_named(feeds, words):
    with pytest.raises(dmlref.Error, match=words):
        dmlref.check_model(small(), feeds)


def test_a_wrong_profile_or_backend_is_an_error():
    with pytest.raises(dmlref.Error, match="fast-and-loose"):
        dmlref.check_model(small(), profile="fast-and-loose")
    with pytest.raises(dmlref.Error, match="no provider 'abacus', only .*CPU"):
        dmlref.check_model(small(), backend="onnxruntime:abacus")


def test_feeds_of_a_type_that_numpy_lacks_survive_saving(tmp_path):
    b = Builder(ml_dtypes.bfloat16)
    model, feeds = b.model(b.node("Cast", "widen", b.feed("file", b.normal(5)), to=onnx.TensorProto.FLOAT))
    dmlref.check_model(model, feeds, lambda *_: {"widen.out": np.ones(5, np.float32)}).save_failing_node(
        tmp_path / "bug.onnx"
    )
    assert main(["check", str(tmp_path / "bug.onnx"), "--feeds", str(tmp_path / "bug.npz")]) == 0


def test_the_command_from_a_failure_to_its_bug_report(tmp_path):
    onnx.save(cnn()[0], tmp_path / "model.onnx")
    (tmp_path / "mine.py").write_text("from onnx_models import faulty\nrun = faulty('classify', alpha=1.001)\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    def command(words):
        arguments = [sys.executable, "-m", "dmlref", *words.split()]
        return subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True)

    done = command(
        "onnx check model.onnx --backend mine:run --size batch=3 --save-failing bug.onnx --report r.json --progress"
    )
    assert (done.returncode, "[3, 3, 16, 16]" in done.stdout, "24/24 nodes" in done.stderr) == (1, True, True), done
    assert json.loads((tmp_path / "r.json").read_text())["first_failing_node"] == "classify"
    assert command("onnx check bug.onnx --feeds bug.npz --backend mine:run").returncode == 1
    assert command("onnx convert model.onnx --out case.json").returncode == 0
    assert command("check case.json").returncode == 0


def test_exit_statuses_and_files_that_must_survive(tmp_path, capsys):
    model, path = small(), str(tmp_path / "model.onnx")
    model.graph.node.append(helper.make_node("Unique", ["elu.out"], ["distinct"], "unique"))
    onnx.save(model, path)
    assert main(["check", path]) == 3
    assert "UNJUDGED unique: dmlref has no Unique" in capsys.readouterr().out
    assert main(["check", path, "--allow-unjudged"]) == 0
    for words in (["--save-failing", path], ["--report", path], ["--size", "m=2"], ["--feeds", path]):
        assert main(["check", path, *words]) == 2
    assert main(["convert", path, "--out", str(tmp_path / "case.json")]) == 2
    assert "the node 'unique': dmlref has no Unique" in capsys.readouterr().err
    assert onnx.load(path) == model
