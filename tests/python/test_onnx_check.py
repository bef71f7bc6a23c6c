"""check_model on whole models, with ONNX Runtime as the sound backend."""

import json
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import MICROSOFT, Builder, cnn, decoder, encoder, faulty, four_bit_product

import dmlref
from dmlref.onnx import OnnxRuntime, model_to_case
from dmlref.onnx.nodes import pieces


def plain_backend(model, feeds):
    """As a user would write it."""
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


def failing(result):
    return [node.name for node in result.nodes if node.status == "fail"]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("build", [cnn, encoder, decoder])
def test_a_sound_backend_passes(build, dtype):
    model, feeds = build(dtype)
    untouched = model.SerializeToString()
    result = dmlref.check_model(model, feeds, plain_backend)
    assert result, result
    assert result.first_failing_node is None
    assert [node.name for node in result.nodes] == [node.name for node in model.graph.node]
    assert model.SerializeToString() == untouched


@pytest.mark.parametrize("build", [cnn, encoder, decoder])
def test_random_feeds_run_and_parts_change_nothing(build):
    result = dmlref.check_model(build()[0], part_mib=0.02)
    assert result, result


@pytest.mark.parametrize(
    ("build", "name", "fault"),
    [
        (cnn, "block0/b/norm", {"epsilon": 1e-3}),
        (cnn, "softmax", {"axis": 0}),
        (cnn, "classify", {"alpha": 1.001}),
        (encoder, "layer1/norm1", {"epsilon": 1e-3}),
        (encoder, "layer0/softmax", {"axis": 2}),
        (encoder, "layer1/gelu", {"approximate": "tanh"}),
        (encoder, "pooler", {"alpha": 1.001}),
        (decoder, "norm", {"epsilon": 1e-3}),
        (decoder, "layer1/norm2", {"epsilon": 1e-3}),
        (decoder, "layer0/attention", {"scale": 1.001 / 4}),
        (decoder, "layer0/attention", {"rotary_interleaved": 1}),
        (decoder, "layer1/k.out/rotate", {"interleaved": 1}),
        (decoder, "layer1/up", {"accuracy_level": 4}),
    ],
)
def test_a_planted_fault_is_named(build, name, fault):
    result = dmlref.check_model(*build(), faulty(name, **fault))
    assert (result.status, result.first_failing_node, failing(result)) == ("fail", name, [name])


def test_a_fault_that_shows_only_in_fused_nodes_is_narrowed_to_them():
    def is_fused(model):
        is_there = {"layer0/gelu", "layer0/down"} <= {node.name for node in model.graph.node}
        return is_there and "layer0/gelu.out" not in [output.name for output in model.graph.output]

    result = dmlref.check_model(*encoder(), faulty("layer0/gelu", is_fused, approximate="tanh"))
    assert failing(result) == ["layer0/gelu"]
    assert "together (layer0/gelu, layer0/down)" in str(result)


def test_a_level_of_accuracy_allows_that_much_and_no_fault():
    b = Builder()
    y = four_bit_product(b, "product", b.feed("x", b.normal(3, 200)), 200, 24, zero_points=True, accuracy_level=4)
    assert dmlref.check_model(*b.model(y))
    sound = OnnxRuntime()
    result = dmlref.check_model(*b.model(y), lambda model, feeds: {y: 1.1 * sound(model, feeds)[y]})
    assert result.first_failing_node == "product"


@pytest.mark.parametrize(
    ("new", "stored", "lengths", "options"),
    [
        (6, 0, [6, 4], {}),
        (1, 9, [7, 3], {"do_rotary": 1, "rotary_interleaved": 1}),
        (3, 4, [7], {"do_rotary": 1}),
        (6, 0, [6], {"local_window_size": 3}),
        (1, 6, [7], {"softcap": 2.0, "scale": 0.5}),
    ],
)
def test_grouped_attention_with_packed_inputs(new, stored, lengths, options):
    b, batch = Builder(), len(lengths)
    cache = [b.feed(name, b.normal(batch, 2, stored, 32)) if stored else "" for name in ("key", "value")]
    counts = [b.feed("last", np.int32(lengths) - 1), b.feed("total", np.array(max(lengths), np.int32))]
    tables = [b.normal(16, 8), b.normal(16, 8)] if "do_rotary" in options else []
    inputs = [b.feed("x", b.normal(batch, new, 8 * 32)), "", "", *cache, *counts, *tables]
    sizes = {"num_heads": 4, "kv_num_heads": 2}
    outputs = b.node("GroupQueryAttention", "node", *inputs, outputs=["y", "k", "v"], **sizes, **options, **MICROSOFT)
    result = dmlref.check_model(*b.model(*outputs))
    assert result, result


def test_the_fused_operators_of_onnx_runtime():
    b = Builder()
    x, mask = b.feed("x", b.normal(2, 5, 16)), b.feed("mask", np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]))
    rows = b.feed("rows", np.int64([[3, 1], [0, 3]]))

    def node(op_type, *inputs, **attributes):
        return b.node(op_type, f"{op_type}{len(b.nodes)}", *inputs, **attributes, **MICROSOFT)

    outputs = [
        node("Gelu", x),
        node("BiasGelu", x, b.normal(16)),
        node("FastGelu", x, b.normal(16)),
        node("QuickGelu", x),
        node("FusedMatMul", x, x, transB=1, alpha=0.3),
        node("SkipLayerNormalization", x, b.normal(1, 5, 16), b.normal(16), b.normal(16), b.normal(16)),
        node("MultiHeadAttention", x, x, x, b.normal(48), mask, b.normal(1, 2, 5, 5), num_heads=2),
        node("MultiHeadAttention", x, x, x, num_heads=4, unidirectional=1),
        node("Attention", x, b.normal(16, 48, scale=0.25), b.normal(48), mask, num_heads=2),
        node("RotaryEmbedding", x, [3], b.normal(9, 2), b.normal(9, 2), num_heads=2, rotary_embedding_dim=4),
        node("GatherBlockQuantized", b.random.integers(0, 256, (4, 16), np.uint8), rows, b.normal(4, 2), block_size=16),
    ]
    result = dmlref.check_model(*b.model(*outputs))
    assert result, result


@pytest.mark.parametrize(
    "equation", ["bhqd,bhkd->bhqk", "bhqd,bhkd->kb", "...qd,...kd", "aiqd,ajqd->ji", "bhqd,bhqd->"]
)
def test_einsum_agrees_with_numpy(equation):
    b = Builder()
    y = b.node("Einsum", "sum", b.feed("a", b.normal(2, 3, 4, 5)), b.feed("b", b.normal(2, 3, 4, 5)), equation=equation)
    expected = np.einsum(equation, *(x.astype(np.float64) for x in b.feeds.values()))
    np.testing.assert_allclose(model_to_case(*b.model(y)).compute()[y], expected, atol=1e-5)


@pytest.mark.parametrize("wrong_column", [None, 37])
def test_large_weights_are_judged_in_pieces(monkeypatch, wrong_column):
    monkeypatch.setattr(pieces, "MOST_WEIGHTS", 500)
    b, sound = Builder(), OnnxRuntime()
    x = b.node("Gather", "embed", b.normal(50, 64), b.feed("ids", np.int64([7, -1, 7])))
    outputs = [
        b.node("MatMul", "plain", x, b.normal(64, 40)),
        b.node("Gemm", "transposed", x, b.normal(40, 64), b.normal(40), transB=1),
        four_bit_product(b, "packed", x, 64, 40, zero_points=True),
    ]

    def backend(model, feeds):
        made = {name: array.copy() for name, array in sound(model, feeds).items()}
        for name in set(outputs if wrong_column else ()) & made.keys():
            made[name][1, wrong_column] += 0.01
        return made

    result = dmlref.check_model(*b.model(*outputs), backend)
    assert failing(result) == (["plain", "transposed", "packed"] if wrong_column else []), result
    assert result.passed == (wrong_column is None)


def with_determinant():
    b = Builder()
    y = b.node("Det", "det", b.node("Tanh", "before", b.feed("x", b.normal(4, 3, 3))))
    return b.model(b.node("Elu", "after", b.node("Neg", "negate", b.node("Abs", "abs", y))))


def test_an_unjudged_node_is_not_green_unless_allowed_and_hides_no_fault():
    result = dmlref.check_model(*with_determinant())
    assert (bool(result), result.status, result.unjudged) == (False, "inconclusive", ["det"])
    assert result.first_failing_node is None
    assert dmlref.check_model(*with_determinant(), allow_unjudged=True)
    result = dmlref.check_model(*with_determinant(), faulty("after", alpha=1.01), allow_unjudged=True)
    assert result.first_failing_node == "after"


def test_a_run_that_judges_nothing_is_never_green():
    b = Builder()
    assert not dmlref.check_model(*b.model(b.node("Det", "det", b.feed("x", b.normal(3, 3)))), allow_unjudged=True)


@pytest.mark.parametrize(("error", "status"), [(RuntimeError, "fail"), (dmlref.Unsupported, "unjudged")])
def test_the_node_at_which_a_backend_raises_is_named_and_the_rest_are_judged(error, status):
    def backend(model, feeds):
        if any(node.name == "pool" for node in model.graph.node):
            raise error("no pooling")
        return plain_backend(model, feeds)

    result = dmlref.check_model(*cnn(), backend)
    assert [(node.name, node.status) for node in result.nodes if node.status != "pass"] == [("pool", status)]


def test_a_wrong_shape_or_type_fails_and_a_missing_output_is_an_error():
    b = Builder()
    model, feeds = b.model(b.node("Relu", "relu", b.feed("x", b.normal(2, 3))))
    right = np.maximum(feeds["x"], 0)
    for wrong in (right.ravel(), right[None], right.astype(np.float64)):
        assert dmlref.check_model(model, feeds, lambda *_, y=wrong: {"relu.out": y}).first_failing_node == "relu"
    with pytest.raises(dmlref.Error, match="did not return 'relu.out'"):
        dmlref.check_model(model, feeds, lambda *_: {})


FUNCTIONS = """
<ir_version: 10, opset_import: ["": 21, "local": 1]>
main (float[2, 8] x, bool flag) => (float[2, 8] y) {
    [call] a = local.block <slope = 0.2> (x)
    [choice] y = If (flag) <
        then_branch = yes () => (float[2, 8] t) { [exp] e = Exp (a) [shrink] t = Shrink (e) },
        else_branch = no () => (float[2, 8] n) { [negate] n = Neg (a) }
    >
}
<domain: "local", opset_import: ["": 21]>
block <slope> (u) => (w) {
    [leak] v = LeakyRelu <alpha: float = @slope> (u)
    [spread] w = Softmax (v)
}
"""


def test_functions_and_branches():
    model, feeds = onnx.parser.parse_model(FUNCTIONS), {"x": Builder().normal(2, 8), "flag": np.array(True)}
    result = dmlref.check_model(model, feeds)
    assert result, result
    assert [node.name for node in result.nodes] == "call call/leak call/spread choice choice/exp choice/shrink".split()
    result = dmlref.check_model(model, feeds, faulty("spread", axis=0))
    assert (result.first_failing_node, failing(result)) == ("call", ["call", "call/spread"])


def test_a_backend_is_not_blamed_for_refusing_an_invalid_node():
    model = onnx.parser.parse_model(FUNCTIONS.replace("Neg (a)", "Ndg (a)"))
    with pytest.raises(dmlref.Error, match="the node 'choice' is not valid: .*Ndg"):
        dmlref.check_model(model, {"x": Builder().normal(2, 8), "flag": np.array(True)})


def test_nodes_out_of_order_without_names_and_with_empty_tensors():
    b = Builder()
    none = b.node("Slice", "", b.feed("x", b.normal(2, 3)), [1], [1], [1], outputs=["none"])[0]
    b.node("Elu", "", b.node("Concat", "", none, "x", axis=1, outputs=["both"])[0], outputs=["y"])
    b.nodes.reverse()
    assert dmlref.check_model(*b.model("y"))
    sound = OnnxRuntime()
    result = dmlref.check_model(*b.model("y"), lambda model, feeds: sound(model, feeds) | {"y": feeds["x"]})
    assert result.first_failing_node == "Elu#0"


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "expected"),
    [
        ("Clip", [[0, 5], 3.0, 1.0], {}, [1, 1]),
        (
            "AveragePool",
            [[[[2, 4, 6, 8]]]],
            {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1, "count_include_pad": 1},
            [[[2, 6, 4]]],
        ),
    ],
)
def test_a_backend_is_held_to_onnx_where_directml_differs(op_type, inputs, attributes, expected):
    b = Builder()
    y = b.node(op_type, "node", b.feed("x", np.float32(inputs[0])), *inputs[1:], **attributes)
    assert dmlref.check_model(*b.model(y), lambda *_: {y: np.float32(expected)})


def test_the_saved_node_shows_the_fault_without_dmlref(tmp_path):
    backend = faulty("layer1/norm1", epsilon=1e-3)
    dmlref.check_model(*encoder(), backend).save_failing_node(tmp_path / "bug.onnx")
    model, feeds = onnx.load(tmp_path / "bug.onnx"), dict(np.load(tmp_path / "bug.npz"))
    onnx.checker.check_model(model, full_check=True)
    assert [node.name for node in model.graph.node] == ["layer1/norm1"]
    (wrong,), (right,) = backend(model, feeds).values(), plain_backend(model, feeds).values()
    assert np.abs(wrong - right).max() > 1e-4


def test_reports_keep_names_as_text(tmp_path):
    model, feeds = with_determinant()
    name = model.graph.node[-1].name = '<script>"&\x1b'
    result = dmlref.check_model(model, feeds, faulty(name, alpha=2.0))
    for suffix in ("json", "xml", "html"):
        result.write_report(tmp_path / f"report.{suffix}")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["format"], report["first_failing_node"]) == ("dmlref-report/1", name)
    assert report["summary"] == {"passed": 3, "failed": 1, "skipped": 1, "inconclusive": 0}
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors"), len(suite.findall("testcase"))) == ("1", "1", 5)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "\x1b" not in page + str(result)


@pytest.mark.parametrize("build", [cnn, encoder, decoder])
def test_a_converted_model_computes_what_onnx_runtime_does(build, tmp_path):
    model, feeds = build()
    model_to_case(model, feeds).save(tmp_path / "case.json")
    (case,) = dmlref.read_suite(tmp_path / "case.json")
    computed, expected = case.compute(), plain_backend(model, feeds)
    assert computed.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(computed[name], array, atol=1e-4)
