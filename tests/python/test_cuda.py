"""PyTorch on an NVIDIA GPU with float8 matrix units. Skipped without one."""

import itertools
import re
import shlex
import subprocess
import sys

import numpy as np
import onnx_models
import pytest
import torch
from test_models import LAYERS, fused
from test_pytorch_runner import RUNNER
from test_suites import command

import dmlref
from dmlref.onnx import model_to_case

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = [*RUNNER, "--device", "cuda"]


def probe(folder, *flags, switches=()):
    """Leaves the profile in gpu.profile."""
    words = ["probe", *flags, "--backend", shlex.join([*CUDA, *switches]), "--out", "gpu.profile"]
    return subprocess.check_output([sys.executable, "-m", "dmlref", *words], cwd=folder, text=True)


def probe_sums(folder, data_type, *switches):
    """The cells of the row for a short product."""
    table = probe(folder, "--part", "sums", "--type", data_type, switches=switches)
    head, row = (re.split(" {2,}", line) for line in table.splitlines() if re.match("type |.*GEMM of (256|512)", line))
    return dict(zip(head, row, strict=True))


def test_the_probe_tells_float32_from_tf32(tmp_path):
    assert probe_sums(tmp_path, "FLOAT32")["declared"] == "default"
    assert probe_sums(tmp_path, "FLOAT32", "--tf32")["declared"] == "operands=tf32"


def test_the_probe_finds_the_float32_accumulator_of_float16(tmp_path):
    assert probe_sums(tmp_path, "FLOAT16")["accumulator"].startswith("23 bits")


def float8_products(dropped):
    """With that many terms in the middle of each sum left out."""
    random = np.random.default_rng(1)
    draws = {"normal": random.standard_normal, "positive": random.random}
    types = itertools.product(("FLOAT8_E4M3FN", "FLOAT8_E5M2"), ("BFLOAT16", "FLOAT32"))
    for depth, kind, (a_type, output) in itertools.product((256, 4096, 14336), draws, types):
        a, b = draws[kind]((64, depth), np.float32), draws[kind]((depth, 128), np.float32)
        a[:, depth // 2 :][:, :dropped] = 0
        yield dmlref.operator_case(
            "GEMM",
            f"{kind}/{depth}-{a_type}-{output}",
            ATensor=dmlref.Typed(a, a_type),
            BTensor=dmlref.Typed(b, "FLOAT8_E4M3FN"),
            OutputTensor=dmlref.Output(dtype=output),
        )


def verdicts_on(folder, changed, *switches):
    """By case of cases.json, when the GPU computes the changed cases in their place."""
    dmlref.write_suite(folder / "changed.json", changed)
    subprocess.run([*CUDA, *switches, "changed.json", "--out", "results.json"], cwd=folder, check=True)
    _, report = command(folder, "compare", "cases.json", "results.json", "--profile", "gpu.profile")
    return {row["name"]: row["status"] for row in report["cases"] if row["status"] != "skip"}


# Fast accumulation itself loses a tenth of a long sum of positive terms, which is more than a block of it.
@pytest.mark.parametrize(
    ("switches", "accumulator", "kinds"),
    [([], "float8-runs", ("normal", "positive")), (["--fast-accumulation"], "float8-unit", ("normal",))],
)
def test_float8_products_pass_as_probed_and_fail_without_a_block(tmp_path, switches, accumulator, kinds):
    assert probe_sums(tmp_path, "FLOAT8_E4M3FN", *switches)["declared"] == f"accumulator={accumulator}"
    dmlref.write_suite(tmp_path / "cases.json", float8_products(0))
    sound = verdicts_on(tmp_path, float8_products(0), *switches)
    assert list(sound.values()) == ["pass"] * 24
    faulty = verdicts_on(tmp_path, float8_products(256), *switches)
    assert [name for name, status in faulty.items() if status != "fail" and name.startswith(kinds)] == []


def without_a_term(case, slot, axis):
    changed = dmlref.Case(case.definition, case.inputs | {slot: case.inputs[slot].copy()})
    np.moveaxis(changed.inputs[slot].reshape(case.tensor(slot)["Sizes"]), axis, 0)[-1] = 0
    return changed


def test_sums_fail_without_their_last_term_as_probed(tmp_path):
    """For the operators that the profile excuses the most."""
    probe(tmp_path)
    terms = {"GEMM": ("ATensor", -1), "CONVOLUTION": ("FilterTensor", 1), "CUMULATIVE_SUMMATION": ("InputTensor", -1)}
    dmlref.generate_suite(tmp_path / "suite", operator=list(terms), no_strides=True, no_fusion=True, elements=20000)
    cases = [case for case in dmlref.read_suite(tmp_path / "suite", filter="*-long-*") if "-edges" in case.name]
    cases = [case for case in cases if case.get("HasExclusiveSum", 0) == 0]
    dmlref.write_suite(tmp_path / "cases.json", cases)
    verdicts = verdicts_on(tmp_path, [without_a_term(case, *terms[case.operator]) for case in cases])
    print(f"{list(verdicts.values()).count('fail')} of {len(verdicts)} fail")
    # The float16 accumulator that is declared may lose as much on 4,097 channels.
    missed = [name for name, status in verdicts.items() if status != "fail" and "channels4097-float16" not in name]
    assert len(verdicts) > 100 and missed == []


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers_pass_and_their_bugs_fail(layer, dtype):
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    reference, make_inputs, buggy = LAYERS[layer]
    inputs = [x.to("cuda", getattr(torch, dtype)) for x in make_inputs()]
    dmlref.assert_close(reference(*inputs), reference, *inputs)
    dmlref.assert_close(fused(reference, inputs), reference, *inputs)
    assert dmlref.judge(fused(buggy, inputs), reference, *inputs).status == "fail"


def test_onnx_models_pass(tmp_path):
    makers = (onnx_models.cnn, onnx_models.encoder, onnx_models.decoder)
    models = {f"{make.__name__}-{dtype}": make(dtype) for make in makers for dtype in ("float32", "float16")}
    dmlref.write_suite(tmp_path / "models.json", [model_to_case(*model, name=name) for name, model in models.items()])
    _, report = command(tmp_path, "check", "models.json", "--backend", shlex.join(CUDA))
    assert [row for row in report["cases"] if row["status"] != "pass"] == []
    assert report["summary"]["passed"] == len(models)
