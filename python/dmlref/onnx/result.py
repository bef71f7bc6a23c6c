"""What check_model found."""

import collections
import textwrap
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from dmlref.errors import Error
from dmlref.files import PathLike, replacing
from dmlref.verdict import Verdict

from .judging import FAIL, INCONCLUSIVE, PASS, UNJUDGED

SHOWN_IN_FULL = 3
SHOWN_BY_NAME = 20


def printable(text: str) -> str:
    """A model's names may hold control characters, which a terminal obeys and XML forbids."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class NodeResult(NamedTuple):
    # The node's own, or "Relu#7" for the eighth node if it has none. A node of a function is "call/node".
    name: str
    operator: str
    # "pass", "fail", "inconclusive" or "unjudged"
    status: str
    message: str
    # The oracle's figures, where it was asked.
    verdict: Verdict | None


class Reproducer(NamedTuple):
    model: onnx.ModelProto
    feeds: dict[str, Any]
    original: Path | None


@dataclass(frozen=True, repr=False)
class ModelResult:
    """It is true only if it is green, and prints as the command's output."""

    # In the order of execution.
    nodes: list[NodeResult]
    backend: str
    profile: str
    allow_unjudged: bool
    allow_inconclusive: bool
    reproducer: Reproducer | None

    def having(self, status: str) -> list[NodeResult]:
        return [node for node in self.nodes if node.status == status]

    @property
    def first_failing_node(self) -> str | None:
        return next((node.name for node in self.having(FAIL)), None)

    @property
    def unjudged(self) -> list[str]:
        return [node.name for node in self.having(UNJUDGED)]

    @property
    def status(self) -> str:
        """Of "pass", "fail" and "inconclusive". Nothing makes a run green in which no node passed."""
        if self.having(FAIL):
            return FAIL
        is_open = self.unjudged and not self.allow_unjudged or self.having(INCONCLUSIVE) and not self.allow_inconclusive
        return INCONCLUSIVE if is_open or not self.having(PASS) else PASS

    @property
    def passed(self) -> bool:
        return self.status == PASS

    def __bool__(self) -> bool:
        return self.passed

    def summary(self) -> str:
        counts = collections.Counter(node.status for node in self.nodes)
        figures = [f"{counts[status]} {status}" for status in (UNJUDGED, INCONCLUSIVE, FAIL) if counts[status]]
        figures.append(f"{counts[PASS]} pass")
        line = f"{self.status.upper()} on {self.backend}, profile {self.profile}: of {len(self.nodes)} nodes, "
        if self.first_failing_node:
            return f"{line}{', '.join(figures)}. The first failing node is {self.first_failing_node}."
        needs = [f"allow_{status}" for status in (UNJUDGED, INCONCLUSIVE) if counts[status] and counts[PASS]]
        return f"{line}{', '.join(figures)}." + (f" To accept that: {', '.join(needs)}." if needs and not self else "")

    def __repr__(self) -> str:
        lines = []
        for status in (FAIL, INCONCLUSIVE):
            nodes = self.having(status)
            for place, node in enumerate(nodes[:SHOWN_BY_NAME]):
                lines.append(f"{status.upper()} {node.name} ({node.operator})")
                lines += [textwrap.indent(node.message.rstrip(), "  ")] if place < SHOWN_IN_FULL else []
            lines += [f"and {len(nodes) - SHOWN_BY_NAME} more"] if len(nodes) > SHOWN_BY_NAME else []
        by_reason = collections.defaultdict(list)
        for node in self.having(UNJUDGED):
            by_reason[node.message].append(node.name)
        for reason, names in by_reason.items():
            more = f" and {len(names) - SHOWN_IN_FULL} more" if len(names) > SHOWN_IN_FULL else ""
            lines.append(f"UNJUDGED {', '.join(names[:SHOWN_IN_FULL])}{more}: {reason}")
        return printable("\n".join([*lines, self.summary()]))

    def write_report(self, path: PathLike) -> None:
        """JSON (.json), JUnit (.xml) or a page (.html)."""
        from .reports import write_report

        write_report(self, Path(path))

    def save_failing_node(self, path: PathLike) -> None:
        """Writes a model of the first failing node, and its feeds as NAME.npz beside it."""
        path = Path(path)
        if self.reproducer is None:
            raise Error("no node failed, so there is none to save")
        model, feeds, original = self.reproducer
        if path.suffix.lower() != ".onnx" or original and path.exists() and path.samefile(original):
            raise Error(f"{path}: the failing node needs an .onnx file other than the model's")
        with replacing(path) as file:
            file.write(model.SerializeToString())
        with replacing(path.with_suffix(".npz")) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            # numpy.savez would take a feed named "file" for its own argument.
            for name, feed in feeds.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, feed.view(f"V{feed.itemsize}") if feed.dtype.isbuiltin == 2 else feed)
