"""Is a kernel's result a bug, or rounding? Limits come from the mathematics, so there is no tolerance to tune.

dmlref.assert_close(my_kernel(x, w), lambda x, w: F.silu(F.linear(x, w)), x, w)
"""

from .arrays import Typed
from .case import Case
from .command import shipped_suite
from .errors import Error, Mismatch, Unsupported
from .graph import Graph, Output
from .judging import assert_close, judge, operator_case, run
from .nodes import node_by_node
from .runner import Refused, serve, write_results
from .suite import Suite, generate_suite, parametrize, read_suite, write_suite
from .table import spec
from .verdict import Limits, Verdict

__all__ = [
    "Case",
    "Error",
    "Graph",
    "Limits",
    "Mismatch",
    "Output",
    "Refused",
    "Suite",
    "Typed",
    "Unsupported",
    "Verdict",
    "assert_close",
    "generate_suite",
    "judge",
    "node_by_node",
    "operator_case",
    "parametrize",
    "read_suite",
    "run",
    "serve",
    "shipped_suite",
    "spec",
    "write_results",
    "write_suite",
]


def __getattr__(name: str) -> object:
    """ONNX is needed only by those who use it."""
    if name == "check_model":
        from .onnx import check_model

        return check_model
    raise AttributeError(f"module 'dmlref' has no attribute {name!r}")
