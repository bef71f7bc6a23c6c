"""A few samples of one operator of each kind. opinfo.py judges them all."""

import opinfo
import pytest

OPERATORS = """
    addmm einsum conv2d avg_pool2d max_pool2d interpolate group_norm rms_norm softmax gelu var cumsum clamp
    index_put gather scatter_add pad upsample_nearest
""".split()


@pytest.mark.parametrize("name", OPERATORS)
def test_pytorchs_own_kernels_pass_or_are_explained(name):
    positions = [at for at, operator in enumerate(opinfo.op_db) if operator.name in (name, f"nn.functional.{name}")]
    surveys = [opinfo.survey(position, ["float32", "bfloat16"], 3) for position in positions]
    assert [remark for _, remarks in surveys for remark in remarks if "UNEXPLAINED" in remark] == []
    assert sum(counts["pass"] for counts, _ in surveys) >= 4
