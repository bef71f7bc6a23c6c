"""Judges a backend on a whole model: each node on the backend's own inputs, then the nodes together."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dmlref.arrays import Array
from dmlref.errors import Error, Unsupported

from . import loading
from .backends import Backend, describe, open_backend
from .feeds import checked_feeds, random_feeds
from .judging import FAIL, PASS, UNJUDGED, Finding, Judge, scope_of
from .model import MOST_TENSOR_MIB, Group, Model, Source
from .nodes import Translator
from .result import ModelResult, NodeResult, Reproducer

PART_MIB = 128
# Every run of up to half as many nodes lies wholly in some window.
WINDOW = 24


def check_model(
    model: Source | Model,
    feeds: Mapping[str, Any] | None = None,
    backend: Backend | str = "onnxruntime",
    *,
    profile: str = "default",
    allow_unjudged: bool = False,
    allow_inconclusive: bool = False,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
    part_mib: float = PART_MIB,
    max_tensor_mib: int = MOST_TENSOR_MIB,
    progress: bool | None = None,
) -> ModelResult:
    """Runs an ONNX model on a backend and names the first node that the backend gets wrong.

    `backend(model, feeds)` returns all outputs of the ModelProto that it is given, by name. That model is a part of
    yours, of about `part_mib` at most, with its intermediates as further outputs. Without `feeds` they are random, by
    `seed`, with `sizes` for named dimensions. `progress` shows a bar on stderr: by default, if that is a terminal.
    """
    loaded = model if isinstance(model, Model) else Model(model)
    given = random_feeds(loaded, sizes or {}, seed, max_tensor_mib) if feeds is None else checked_feeds(loaded, feeds)
    run = open_backend(backend) if isinstance(backend, str) else backend
    checker = Checker(loaded, given, run, profile, part_mib, max_tensor_mib)
    shows_progress = sys.stderr.isatty() if progress is None else progress
    try:
        checker.check(lambda done: show_progress(done, len(loaded.nodes)) if shows_progress else None)
    finally:
        if shows_progress:
            print(file=sys.stderr)
    return ModelResult(checker.rows(), describe(run), profile, allow_unjudged, allow_inconclusive, checker.reproducer)


def show_progress(done: int, total: int) -> None:
    print(f"\r[{'#' * (40 * done // total):.<40}] {done}/{total} nodes", end="", file=sys.stderr, flush=True)


class BackendFailure(Exception):
    """Its arguments are the message and the status of a finding."""

    def finding(self) -> Finding:
        return Finding(self.args[1], self.args[0])


class Checker:
    def __init__(
        self, model: Model, feeds: Mapping[str, Any], backend: Backend, profile: str, part_mib: float, most_mib: int
    ) -> None:
        self.reproducer: Reproducer | None = None
        self._model, self._backend, self._settings = model, backend, (profile, part_mib, most_mib)
        self._judge = Judge(model, profile)
        self._part_bytes = part_mib * 2**20
        # The feeds, and what the backend has computed and a later node still needs.
        self._values = dict(feeds)
        self._findings: dict[int, Finding] = {}
        self._inner_rows: dict[int, list[NodeResult]] = {}
        self._not_run: set[int] = set()
        self._first_failure = len(model.nodes)
        model.infer_types(feeds, most_mib)

    def rows(self) -> list[NodeResult]:
        rows = []
        for index, node in enumerate(self._model.nodes):
            rows.append(NodeResult(self._model.names[index], node.op_type, *self._findings[index]))
            rows += self._inner_rows.get(index, [])
        return rows

    def check(self, report_progress: Callable[[int], None]) -> None:
        model = self._model
        report_progress(0)
        for part in self._parts():
            for group in self._run_exposed(part):
                exposed = set(model.made_by(group))
                for index in group:
                    self._check_node(index, exposed)
                    report_progress(len(self._findings))
            self._check_together(part)
            for name in (*model.needed_by(part), *model.made_by(part)):
                if max(model.readers[name], default=0) <= part[-1]:
                    self._values.pop(name, None)
        report_progress(len(self._findings))

    def _parts(self) -> Iterator[Group]:
        """Runs of nodes whose weights and outputs fit the budget, so that memory does not grow with the model."""
        model, start, size = self._model, 0, 0
        counted: set[str] = set()
        for index in range(len(model.nodes)):
            names = {*(name for name in model.reads[index] if name in model.weights), *model.made_by([index])}
            added = sum(map(model.size_of, names - counted))
            # A light node stays with the one before, with which it may be fused.
            is_full = size + added > self._part_bytes and (added > self._part_bytes / 16 or size > 2 * self._part_bytes)
            if is_full and index > start and all(map(model.is_tensor, model.results_of(range(start, index)))):
                yield range(start, index)
                start, size, counted, added = index, 0, set(), sum(map(model.size_of, names))
            size += added
            counted |= names
        yield range(start, len(model.nodes))

    def _run(self, group: Group, names: list[str]) -> dict[str, Array]:
        """What the backend raises is wrapped in BackendFailure."""
        model = self._model
        if missing := [name for name in model.needed_by(group) if not (name in self._values or name in model.weights)]:
            raise BackendFailure(f"its input {missing[0]!r} is not known", UNJUDGED)
        part, feeds = model.cut(group, self._values, names)
        try:
            # Copies, so that a backend that writes to its inputs cannot change the question.
            made = self._backend(part, {k: x.copy() if isinstance(x, np.ndarray) else x for k, x in feeds.items()})
        except Exception as error:
            status = UNJUDGED if isinstance(error, Unsupported) else FAIL
            raise BackendFailure(f"the backend raised {type(error).__name__}: {error}", status) from error
        if not isinstance(made, Mapping):
            raise Error(f"the backend returned a {type(made).__name__}: it must return a dict of outputs by name")
        if missing := [name for name in names if name not in made]:
            raise Error(f"the backend did not return {missing[0]!r}: it must run the model that it is given")
        tensors = [name for name in names if self._model.is_tensor(name) and made[name] is not None]
        return {name: np.array(made[name], order="C") for name in tensors}

    def _run_exposed(self, group: Group) -> Iterator[Group]:
        """Yields the runs of nodes that the backend has computed, with every output in `_values`."""
        try:
            self._values |= self._run(group, list(filter(self._model.is_tensor, self._model.made_by(group))))
        except BackendFailure as error:
            failure = BackendFailure(*error.args)  # without the frames, which hold the weights
        else:
            yield group
            return
        if len(group) == 1:
            self._take_over(group[0], failure)
            return
        yield from self._run_exposed(group[: len(group) // 2])
        yield from self._run_exposed(group[len(group) // 2 :])

    def _take_over(self, index: int, failure: BackendFailure) -> None:
        """The backend cannot run this node. The reference computes it, so that the later ones are still judged."""
        self._not_run.add(index)
        try:
            outputs = self._judge.compute(self._model.node(index), self._inputs_of([index]))
        except Error as error:
            self._record([index], Finding(UNJUDGED, f"{failure.finding().message}; {error}"))
        else:
            self._values |= outputs
            if failure.finding().status == FAIL:
                self._model.require_valid(index, self._values)
            self._record([index], failure.finding())

    def _inputs_of(self, group: Group) -> dict[str, Array]:
        model, inputs = self._model, {}
        for name in model.needed_by(group):
            is_weight = name in model.weights and name not in self._values
            array = model.weight(name) if is_weight else self._values.get(name)
            if not isinstance(array, np.ndarray):
                raise Unsupported(f"{name!r} is not known as a tensor")
            inputs[name] = array
        return inputs

    def _check_node(self, index: int, exposed: set[str]) -> None:
        node, names = self._model.node(index), self._model.made_by([index])
        try:
            inputs = self._inputs_of([index])
            if missing := [name for name in names if name not in self._values]:
                raise Unsupported(f"{missing[0]!r} is no tensor")
            self._record([index], self._judge.node(node, inputs, {name: self._values[name] for name in names}, exposed))
            self._check_body(index, node, inputs)
        except Unsupported as error:
            self._record([index], Finding(UNJUDGED, str(error)))

    def _check_body(self, index: int, node: onnx.NodeProto, inputs: dict[str, Array]) -> None:
        """A function or a branch was judged as a whole. Its nodes are judged too, as that is sharper."""
        model, name = self._model, self._model.names[index]
        body = Translator(model.functions).body_of(node, scope_of(inputs), model.opsets)
        if body is None or len(body.nodes) < 2:
            return
        proto = model.around(body.nodes)
        proto.ir_version = max(proto.ir_version, 4)
        proto.ClearField("opset_import")
        proto.opset_import.extend(helper.make_opsetid(*opset) for opset in body.opsets.items())
        proto.graph.initializer.extend(body.initializers)
        proto.graph.output.extend(onnx.ValueInfoProto(name=output) for output in body.outputs)
        feeds, bound = (
            {},
            zip(body.inputs, node.input, strict=False) if body.inputs else zip(inputs, inputs, strict=True),
        )
        for formal, actual in ((formal, actual) for formal, actual in bound if actual):
            tensor = numpy_helper.from_array(inputs[actual], formal)
            if actual in model.constants:
                proto.graph.initializer.append(tensor)
            else:
                proto.graph.input.append(helper.make_tensor_value_info(formal, tensor.data_type, tensor.dims))
                feeds[formal] = inputs[actual]
        for tensor in (tensor for inner in proto.graph.node for tensor in loading.tensors_in(inner)):
            loading.load_data(tensor, model.path)
        inner = Checker(Model(proto), feeds, self._backend, *self._settings)
        inner.check(lambda _: None)
        rows = self._inner_rows[index] = [row._replace(name=f"{name}/{row.name}") for row in inner.rows()]
        if failed := [row for row in rows if row.status == FAIL]:
            self._record(
                [index], Finding(FAIL, f"in its node {failed[0].name}: {failed[0].message}", failed[0].verdict)
            )

    def _record(self, group: Group, finding: Finding) -> None:
        """A finding about several nodes stands with the first."""
        self._findings[group[0]] = finding
        if finding.status == FAIL and group[0] < self._first_failure:
            self._first_failure = group[0]
            outputs = self._model.results_of(group) if len(group) > 1 else self._model.made_by(group)
            self.reproducer = Reproducer(*self._model.cut(group, self._values, outputs), self._model.path)

    def _check_together(self, part: Group) -> None:
        """Exposed intermediates keep a backend from fusing nodes and from reusing memory, so it also runs without."""
        if len(part) < 2 or any(self._findings[index].status == FAIL for index in part):
            return
        whole = self._judge_hidden(part)
        if whole is None:
            return
        # The limits of a long graph are wide, and those of a window of it are not. A window is not the user's model,
        # so that the backend raises on one says nothing.
        windows = ((window, self._judge_hidden(window, counts_errors=False)) for window in self._windows(part))
        others = []
        for nodes, finding in itertools.chain([] if self._not_run & set(part) else [(part, whole)], windows):
            if finding and finding.status == FAIL:
                self._record_together(*self._narrowed(nodes, finding))
                return
            if finding and finding.status != PASS and all(self._findings[index].status == PASS for index in nodes):
                others.append((nodes, finding))
        for nodes, finding in others:
            self._record_together(nodes, finding)

    def _record_together(self, group: Group, finding: Finding) -> None:
        names = [self._model.names[index] for index in group]
        listed = ", ".join(names) if len(names) <= 8 else f"the {len(names)} nodes from {names[0]} to {names[-1]}"
        self._record(group, finding._replace(message=f"each node passes alone; together ({listed}): {finding.message}"))

    def _windows(self, group: Group) -> Iterator[Group]:
        for is_judged, nodes in itertools.groupby(group, lambda index: self._findings[index].status != UNJUDGED):
            run = list(nodes)
            for start in range(0, max(len(run) - WINDOW // 2, 1), WINDOW // 2):
                if is_judged and 1 < len(window := run[start : start + WINDOW]) < len(group):
                    yield window

    def _judge_hidden(self, group: Group, counts_errors: bool = True) -> Finding | None:
        """None if the outputs are the very ones that have been judged."""
        model = self._model
        names = list(filter(model.is_tensor, model.results_of(group)))
        if not names:
            return None
        try:
            outputs = self._run(group, names)
        except BackendFailure as failure:
            return failure.finding() if counts_errors else None
        if all(is_same(array, self._values.get(name)) for name, array in outputs.items()):
            return None
        try:
            return self._judge.graph([model.node(index) for index in group], self._inputs_of(group), outputs)
        except Unsupported as error:
            return Finding(UNJUDGED, str(error))

    def _narrowed(self, group: Group, finding: Finding) -> tuple[Group, Finding]:
        """Leaves out ever smaller runs of nodes, as long as the rest still fails."""
        nodes, size = list(group), len(group)
        while size > 1:
            size, start = (size + 1) // 2, 0
            while start < len(nodes):
                rest = nodes[:start] + nodes[start + size :]
                found = self._judge_hidden(rest, counts_errors=finding.verdict is None) if rest else None
                if found and found.status == FAIL:
                    nodes, finding = rest, found
                else:
                    start += size
        return nodes, finding


def is_same(a: Array, b: Array | None) -> bool:
    if b is None or (a.dtype, a.shape) != (b.dtype, b.shape):
        return False
    return bool(np.array_equal(a, b)) or a.tobytes() == b.tobytes()
