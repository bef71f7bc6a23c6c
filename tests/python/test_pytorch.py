"""What the tracer makes of functions as people write them."""

import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import dmlref
import dmlref.pytorch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def passes_and_can_fail(reference, *inputs, **keywords):
    """PyTorch's own result passes, and fails with one element of any output moved."""
    actual = reference(*(x.detach().clone().requires_grad_(x.requires_grad) for x in inputs), **keywords)
    dmlref.assert_close(actual, reference, *inputs, **keywords)
    outputs = [actual] if isinstance(actual, torch.Tensor) else list(actual)
    for position, output in enumerate(outputs):
        moved = output.detach().contiguous().clone()
        moved.view(-1)[-1] += 1 + moved.abs().max()
        wrong = [*outputs[:position], moved, *outputs[position + 1 :]]
        assert dmlref.judge(wrong, reference, *inputs, **keywords).status == "fail"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "reference",
    [
        lambda x, b, w: (x - x.mean(-1, keepdim=True)).mean(-1),
        lambda x, b, w: (x + b).float().cumsum(-1),
        lambda x, b, w: (x + 0.003).sum(-1),
        lambda x, b, w: (x.float() + b).to(x.dtype) @ w.abs(),
        lambda x, b, w: (x + w[:, 0].abs() / 5000).sum(-1),
        lambda x, b, w: F.layer_norm(x, x.shape[-1:]).mean(-1),
        lambda x, b, w: F.linear(x.T[:, :1], torch.ones_like(b), b[:, 0]).sum(0),
    ],
)
def test_roundings_that_all_go_one_way_may_add_up(reference, dtype):
    x, b, w = torch.randn(16, 8192), torch.randn(16, 1) / 50, torch.randn(8192, 8)
    passes_and_can_fail(reference, x.to(dtype), b.to(dtype), w.to(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("reference", [torch.expm1, F.elu, F.selu, F.celu, F.hardsigmoid, lambda x: x % 1.7])
def test_functions_pass_on_a_dense_range(reference, dtype):
    passes_and_can_fail(reference, torch.linspace(-20, 1, 8192).to(dtype))


def writes_through_views(x):
    y = torch.empty_like(x)
    low = y[:, :4]
    low.copy_(x[:, 4:])
    y[:, 4:] = -x[:, :4]
    y.t_()
    y += torch.tensor([1.0, 2, 3, 4], device=x.device)
    y[y.shape[0] - 1, ::2] = 7
    return y[[0, 2, 7]], low


def changes_its_input(x):
    x.mul_(2)[1:3].sigmoid_()
    return torch.add(x, x.flip(0), out=torch.empty(0))


@pytest.mark.parametrize(
    "reference",
    [
        writes_through_views,
        changes_its_input,
        lambda x: x[x > 0] * x[0, 1].item(),
        lambda x: x.masked_fill(torch.ones(4, 8, dtype=torch.bool).triu(1), -torch.inf).softmax(-1),
        lambda x: torch.einsum("ab,cb,c->ca", x, x, x[:, 0]),
        lambda x: (x.double() @ x.double().T).float(),
        lambda x: torch.cat([x, x[:0], x.half()]).unfold(1, 3, 2).diagonal(1),
        lambda x: ((x.argsort(-1) - 4) >> 1) & 7,
        lambda x: x.topk(3),
        torch.inference_mode()(lambda x: x.t().reshape(-1).cumsum(0)),
    ],
)
def test_functions(reference):
    x = torch.randn(8, 4).T
    before = x.clone()
    passes_and_can_fail(reference, x)
    assert torch.equal(x, before)


def test_only_equal_values_may_come_in_any_order():
    x = torch.tensor([5.0, 9, 7, 7, 1, 5])
    for positions, fails in [([1, 2, 3, 0], False), ([1, 3, 2, 5], False), ([2, 1, 3, 0], True)]:
        verdict = dmlref.judge((torch.tensor([9.0, 7, 7, 5]), torch.tensor(positions)), torch.topk, x, 4)
        assert (verdict.status == "fail") == fails
    assert not dmlref.judge(torch.tensor([4, 5, 0, 2, 3, 1]), torch.argsort, x, stable=True)


def test_a_quantizing_kernel():
    def quantize(x):
        scale = x.abs().amax(-1, keepdim=True) / 127
        return (x / scale).round().clamp(-127, 127).to(torch.int8), scale

    x = torch.randn(16, 512)
    steps, scale = quantize(x)
    dmlref.assert_close((steps, scale), quantize, x)
    assert dmlref.judge(((x / scale).to(torch.int8), scale), quantize, x).status == "fail"


def test_inputs_with_gaps_and_overlaps():
    x = torch.randn(6, 10)
    for view in (x[1:, ::3], x[2].expand(4, 10), x.unfold(1, 4, 2)):
        dmlref.assert_close(view.exp().sum(-1), lambda x: x.exp().sum(-1), view)
    with pytest.raises(dmlref.Unsupported, match="as_strided"):
        dmlref.judge(x[0, :2], lambda x: x.as_strided([2], [1], 0), x[1:])


def test_a_module_is_left_as_it_was():
    class Cached(nn.Module):
        scale = None

        def forward(self, x):
            self.scale = torch.arange(x.shape[-1]) if self.scale is None else self.scale
            return x * self.scale

    model, x = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), Cached()), torch.randn(2, 2, 6, 6)
    case = dmlref.pytorch.trace(model, x)
    assert "0.weight" in case.inputs
    assert model[3].scale is None and not model[1].running_mean.any()
    dmlref.assert_close(model(x), case)


def test_the_backward_pass_of_a_transformer_layer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation="gelu", batch_first=True)

    def gradients(x, incoming):
        return torch.autograd.grad(layer(x), (x, layer.linear1.weight, layer.norm1.bias), incoming)

    passes_and_can_fail(gradients, torch.randn(2, 5, 16, requires_grad=True), torch.randn(2, 5, 16))


def test_backward_leaves_the_real_gradients_alone():
    layer, x = nn.Linear(4, 3), torch.randn(2, 4)

    def gradient(x):
        layer(x).square().sum().backward()
        return layer.weight.grad

    case = dmlref.pytorch.trace(gradient, x)
    assert layer.weight.grad is None
    dmlref.assert_close(gradient(x), case)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("mask", ["none", "causal", "boolean", "added"])
def test_attention_and_its_gradients(mask, dtype):
    keep = torch.rand(2, 1, 6, 9) < 0.7
    keep[0, 0, 2] = False
    masks = {"boolean": keep, "added": torch.randn(2, 1, 6, 9).masked_fill(~keep, -torch.inf).to(dtype)}

    def attention(q, k, v, incoming):
        y = F.scaled_dot_product_attention(q, k, v, masks.get(mask), is_causal=mask == "causal", enable_gqa=True)
        return y, *torch.autograd.grad(y, (q, k, v), incoming)

    shapes = [(2, 4, 6, 8), (2, 2, 9, 8), (2, 2, 9, 16), (2, 4, 6, 16)]
    passes_and_can_fail(attention, *(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes))


def test_fused_layers_are_one_operator():
    x = torch.randn(1, 2, 4, 8)
    for reference, operator in [
        (lambda x: F.scaled_dot_product_attention(x, x, x), "MULTIHEAD_ATTENTION1"),
        (nn.RMSNorm(8), "MEAN_VARIANCE_NORMALIZATION2"),
        (nn.LayerNorm(8), "MEAN_VARIANCE_NORMALIZATION2"),
        (F.gelu, "ACTIVATION_GELU"),
    ]:
        types = {
            node["type"].removeprefix("DML_OPERATOR_") for node in dmlref.pytorch.trace(reference, x).graph["nodes"]
        }
        assert types - {"ELEMENT_WISE_IDENTITY"} == {operator}


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_float8_products(dtype):
    def reference(a, b, scale):
        return torch._scaled_mm(a, b.T, scale, scale, out_dtype=torch.bfloat16)

    a, b, scale = torch.randn(16, 256).to(torch.float8_e4m3fn), torch.randn(32, 256).to(dtype), torch.tensor(0.5)
    dmlref.assert_close((a.float() @ b.float().T / 4).bfloat16(), reference, a, b, scale)
    assert not dmlref.judge((a.float()[:, 8:] @ b.float().T[8:] / 4).bfloat16(), reference, a, b, scale)


@pytest.mark.parametrize(
    ("reference", "named"),
    [
        (lambda x: torch.fft.rfft(x).abs(), "_fft_r2c"),
        (lambda x: x + torch.rand_like(x), "rand_like"),
        (lambda x: x.normal_(), "normal"),
        (lambda x: F.dropout(x, 0.5), "bernoulli|dropout"),
        (lambda x: x.view(torch.int32).float(), "view.dtype"),
        (lambda x: x * x.sum().item(), "computed floats"),
        (lambda x: torch.from_numpy(x.numpy()), "numpy"),
        (lambda x: x.double(), "float64"),
        (lambda x: x[:0], "no elements"),
    ],
)
def test_what_is_not_covered_is_named(reference, named):
    x = torch.randn(8)
    with pytest.raises(dmlref.Unsupported, match=named):
        dmlref.assert_close(reference(x.clone()), reference, x)


def test_structure_shape_and_type_must_agree():
    x = torch.ones(2, 2)
    dmlref.assert_close({"b": [x, None], "a": -x}, lambda x: {"a": -x, "b": (x, None)}, x)
    for actual, message in [(x[None], "shape"), (x.half(), "float16"), ((x, x), r"output\[1\]"), (None, "nothing")]:
        with pytest.raises(AssertionError, match=message):
            dmlref.assert_close(actual, torch.abs, x)


def test_an_inconclusive_result_is_no_pass():
    x = torch.randn(8)
    x[:] = torch.nan
    assert dmlref.judge(x, torch.maximum, x, -x.nan_to_num()).status == "inconclusive"
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        dmlref.assert_close(x, torch.maximum, x, -x.nan_to_num())


class Foreign:
    """An array of some other library."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.int8, torch.bool]
)
def test_dlpack(dtype):
    x = (torch.randn(5, 6) * 3).to(dtype)[1:, ::2].T
    values, name = dmlref.arrays.to_host(Foreign(x))
    np.testing.assert_array_equal(values, x.float().numpy())
    assert name == dmlref.arrays.type_named(dtype)


def test_numpy_inputs_and_results():
    x = np.linspace(-2, 2, 50, dtype=np.float32)
    dmlref.assert_close(np.tanh(x), torch.tanh, x)
    assert not dmlref.judge(x, torch.tanh, x)


def test_threads_trace_and_judge_at_once():
    statuses = {}

    def work(number):
        x = torch.arange(100.0) + number
        statuses[number] = [dmlref.judge(x.sqrt() + number % 2, torch.sqrt, x).status for _ in range(5)]

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert statuses == {number: ["fail" if number % 2 else "pass"] * 5 for number in range(4)}
