"""Single operators and hand-built graphs, on NumPy alone."""

import ml_dtypes
import numpy as np
import pytest

import dmlref
from dmlref import Output, Typed
from dmlref import functions as f
from dmlref.files import ValuesReader

random = np.random.default_rng(1)


def normal(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def test_run_infers_the_output():
    a, b, c = normal(2, 5, 3), normal(4, 3), normal(4)
    y = dmlref.run("gemm", ATensor=a, BTensor=b, CTensor=c, TransB="DML_MATRIX_TRANSFORM_TRANSPOSE", Beta=2)
    np.testing.assert_allclose(y, a.astype(float) @ b.T + 2 * c, rtol=1e-6)
    assert dmlref.run("ELEMENT_WISE_ADD", ATensor=np.int32([[1], [2]]), BTensor=np.int32([10, 20])).tolist() == [
        [11, 21],
        [12, 22],
    ]
    assert dmlref.run("REDUCE", InputTensor=np.int32([[1, 2], [3, 4]]), Function="SUM", Axes=[-1]).tolist() == [
        [3],
        [7],
    ]
    top = dmlref.run("TOP_K1", InputTensor=np.float32([3, 9, 5]), Axis=0, K=2)
    assert {name: x.tolist() for name, x in top.items()} == {"OutputValueTensor": [9, 5], "OutputIndexTensor": [1, 2]}


def test_every_operator_infers_the_outputs_of_its_worked_example():
    left_open = set()
    for name, entry in dmlref.table.operators().items():
        case = dmlref.Case.from_json(entry["example"], dmlref.files.ValuesReader())
        fields = {field: value for field, value in case.desc.items() if not field.endswith(("Tensor", "Tensors"))}
        for field in entry["inputs"]:
            slots = [slot for slot in case.inputs if slot.partition("[")[0] == field]
            arrays = [Typed(case.input(slot), case.tensor(slot)["DataType"]) for slot in slots]
            fields[field] = arrays if field.endswith("Tensors") else arrays[0] if arrays else None
        outputs = {field: case[field] for field in entry["outputs"] if field in case.desc}
        if name == "SPLIT":
            continue
        try:
            inferred = dmlref.operator_case(
                name, **fields, **{k: Output(dtype=x["DataType"]) for k, x in outputs.items()}
            )
        except dmlref.Error as error:
            assert "leaves its output open" in str(error)
            left_open.add(name)
            continue
        for field, expected in case.compute().items():
            np.testing.assert_array_equal(inferred.compute()[field].squeeze(), expected.squeeze(), err_msg=name)
    # These have sizes that no other field implies.
    assert left_open == {
        *("DIAGONAL_MATRIX", "FILL_VALUE_CONSTANT", "FILL_VALUE_SEQUENCE", "ONE_HOT", "RANDOM_GENERATOR"),
        *("AVERAGE_POOLING_GRAD", "FOLD", "MAX_UNPOOLING", "RESAMPLE_GRAD", "RESAMPLE_GRAD1", "SLICE_GRAD"),
        *("ROI_ALIGN", "ROI_ALIGN1", "ROI_ALIGN_GRAD"),
    }


def test_the_verdict_is_structured():
    a, b = normal(8, 64), normal(64, 8)
    y = a @ b
    assert dmlref.judge(y, "GEMM", ATensor=a, BTensor=b).status == "pass"
    y[3, 5] += 0.01
    verdict = dmlref.judge(y, "GEMM", ATensor=a, BTensor=b)
    assert not verdict and verdict.status == "fail" and verdict.arithmetic == "default"
    (tensor,) = verdict.tensors
    assert (tensor.name, tensor.elements, tensor.failing, tensor.worst.coordinates) == ("OutputTensor", 64, 1, (3, 5))
    assert tensor.worst.actual == y[3, 5]
    assert tensor.worst.exact == pytest.approx(a[3].astype(float) @ b[:, 5], rel=1e-12)
    with pytest.raises(AssertionError, match=r"worst at \[3, 5\]"):
        dmlref.assert_close(y, "GEMM", ATensor=a, BTensor=b)


def test_a_profile_is_text_or_a_file(tmp_path):
    a, b = normal(16, 64), normal(64, 16)
    cut = [(x.view(np.uint32) & 0xFFFFE000).view(np.float32) for x in (a, b)]
    case = dmlref.operator_case("GEMM", ATensor=a, BTensor=b)
    verdict = case.judge(cut[0] @ cut[1])
    assert verdict.status == "fail"
    assert case.judge(cut[0] @ cut[1], verdict.passes_under).passed
    (tmp_path / "profile.txt").write_bytes(b"\xef\xbb\xbf# probed\r\nGEMM: tf32\r\n")
    assert case.judge(cut[0] @ cut[1], tmp_path / "profile.txt").passed
    (tmp_path / "profile.txt").write_text("tf32", "utf-16")
    with pytest.raises(dmlref.Error, match="UTF-16"):
        case.judge(a @ b, str(tmp_path / "profile.txt"))
    with pytest.raises(dmlref.Error, match="tf33"):
        case.judge(a @ b, "tf33")


def test_limits_are_those_of_the_verdict():
    a, b = normal(4, 32), normal(32, 4)
    case = dmlref.operator_case("GEMM", ATensor=a, BTensor=b)
    exact, limit = case.limits()["OutputTensor"]
    np.testing.assert_allclose(exact, a.astype(float) @ b, rtol=1e-12)
    y = exact.copy()
    y[1, 2] += 1.5 * limit[1, 2]
    assert case.judge(y).tensors[0].worst.limit == pytest.approx(limit[1, 2], rel=0.1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ATensor": normal(2, 3), "BTensor": normal(4, 2)}, "BTensor"),
        ({"ATensor": normal(2, 3)}, "needs the field BTensor"),
        ({"ATensor": normal(2, 3), "BTensor": normal(3, 2), "Alpah": 2}, "did you mean Alpha"),
        ({"ATensor": normal(2, 3), "BTensor": normal(3, 2), "TransA": "SIDEWAYS"}, "TransA"),
        ({"ATensor": normal(2, 3, dtype=float), "BTensor": normal(3, 2, dtype=float)}, "FLOAT64"),
        ({"ATensor": normal(0, 3), "BTensor": normal(3, 2)}, "no empty tensors"),
        ({"ATensor": normal(3), "BTensor": normal(3)}, "GEMM has no output for ATensor \\[3\\]"),
        ({"ATensor": normal(2, 2, dtype=complex), "BTensor": normal(2, 2)}, "complex128"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(dmlref.Error, match=message):
        dmlref.run("GEMM", **fields)


def test_a_result_of_another_shape_is_no_pass():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(AssertionError, match=r"sizes \[3, 2\]"):
        dmlref.assert_close(x.T, "ACTIVATION_RELU", InputTensor=x)


def test_spec_finds_names_as_the_command_does():
    assert dmlref.spec("ConvTranspose")["name"] == "CONVOLUTION"
    with pytest.raises(dmlref.Error, match="GEMM"):
        dmlref.spec("GEM")


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_a_backend_gets_the_rounded_inputs_that_it_is_judged_on(dtype):
    upper_halves = np.arange(2**16, dtype=np.uint32) << 16
    x = (upper_halves[:, None] + np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001])).view(np.float32).ravel()
    with np.errstate(invalid="ignore"):
        expected = x.astype(dtype).astype(np.float32)
    case = dmlref.operator_case("ELEMENT_WISE_IDENTITY", InputTensor=Typed(x, dtype))
    np.testing.assert_array_equal(case.input("InputTensor"), expected)
    listed = ValuesReader()(x[::7].tolist(), case.tensor("InputTensor")["DataType"])
    np.testing.assert_array_equal(listed, expected[::7])


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_narrow_types_round_as_ml_dtypes_does(dtype):
    x = normal(1000)
    narrow = dmlref.run("CAST", InputTensor=x, OutputTensor=Output(dtype=dtype))
    np.testing.assert_array_equal(narrow, x.astype(dtype).astype(np.float32))
    dmlref.assert_close(-x.astype(dtype), "ELEMENT_WISE_NEGATE", InputTensor=x.astype(dtype))
    assert not dmlref.judge(x.astype(dtype), "ELEMENT_WISE_NEGATE", InputTensor=Typed(x, dtype))


def test_four_bit_values_are_packed():
    steps, scale = np.int8([[-8, 7, 3, -1, 0]]), np.float32([[0.5]])
    y = dmlref.run(
        "DEQUANTIZE",
        InputTensor=Typed(steps, "INT4"),
        QuantizationTensors=[scale],
        OutputTensor=Output(dtype="FLOAT32"),
    )
    np.testing.assert_array_equal(y, steps / 2)
    with pytest.raises(dmlref.Error, match="fits INT4"):
        dmlref.run("DEQUANTIZE", InputTensor=Typed(steps + 1, "INT4"), QuantizationTensors=[scale])


def test_arrays_in_any_layout_and_byte_order():
    x = normal(6, 8)
    for view in (x.T, x[::-1, ::2], np.broadcast_to(x[0], (3, 8)), x.astype(">f4")):
        np.testing.assert_array_equal(dmlref.run("ELEMENT_WISE_NEGATE", InputTensor=view), -view)


def test_random_views_select_what_numpy_selects():
    choices = np.random.default_rng(2)
    for _ in range(150):
        x = np.arange(120, dtype=np.int32).reshape(2, 3, 4, 5)
        value = dmlref.Graph().input(x)
        for step in choices.integers(4, size=5):
            if step == 0:
                order = choices.permutation(x.ndim).tolist()
                x, value = x.transpose(order), value.permute(order)
            elif step == 1:
                shape = [int(choices.choice([n for n in range(1, 7) if x.size % n == 0])), -1]
                x, value = x.reshape(shape), value.reshape(shape)
            elif step == 2:
                x, value = np.broadcast_to(x, (2, *x.shape)), value.broadcast_to((2, *x.shape))
            else:
                x = np.ascontiguousarray(x)
                starts = [int(choices.integers(size)) for size in x.shape]
                x, whole = x[tuple(slice(start, None, int(choices.integers(1, 3))) for start in starts)], x
                strides = tuple(stride // 4 for stride in x.strides)
                value = f.as_strided(value, x.shape, strides, int(np.ravel_multi_index(starts, whole.shape)))
            if x.ndim > 6:
                break
        np.testing.assert_array_equal(value.graph.case({"y": value}).compute()["y"], x)


@pytest.mark.parametrize(
    ("a", "b"),
    [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 5, 3), (3,)), ((2, 5, 3), (3, 4)), ((2, 1, 3, 5, 3), (4, 1, 3, 2))],
)
def test_matmul_broadcasts_as_numpy_does(a, b):
    a, b, graph = normal(*a), normal(*b), dmlref.Graph()
    y = f.matmul(graph.input(a), graph.input(b))
    assert y.shape == (a @ b).shape
    dmlref.assert_close(a @ b, graph.case({"y": y}))


def test_a_graph_drops_what_no_output_needs():
    graph = dmlref.Graph()
    x, unused = graph.input(np.float32([1, -2]), "x"), graph.input(np.float32([3]), "unused")
    f.elementwise("EXP", unused)
    y = f.elementwise("ACTIVATION_RELU", x)
    case = graph.case({"z": y, "a": y, "same": x})
    assert case.graph["inputs"] == ["x"]
    assert {name: y.tolist() for name, y in case.compute().items()} == {"z": [1, 0], "a": [1, 0], "same": [1, -2]}


def test_adam_may_scale_the_gradient_before_or_after_squaring_it():
    g, m, v = np.random.default_rng(1).standard_normal((3, 200000), np.float32)
    beta, v = np.float32(0.9), np.abs(v) / 1000
    tensors = dict(InputParametersTensor=m, InputFirstMomentTensor=m, InputSecondMomentTensor=v, GradientTensor=g)
    fields = dict(TrainingStepTensor=np.uint32([3]), LearningRate=0.01, Beta1=0.9, Beta2=0.9, Epsilon=1e-8)
    outputs = {f"Output{name}Tensor": dmlref.Output() for name in ("Parameters", "FirstMoment", "SecondMoment")}
    case = dmlref.operator_case("ADAM_OPTIMIZER", **tensors, **fields, **outputs)
    for scaled_square in ((1 - beta) * g * g, (1 - beta) * (g * g)):
        dmlref.assert_close(case.compute() | {"OutputSecondMomentTensor": beta * v + scaled_square}, case)
