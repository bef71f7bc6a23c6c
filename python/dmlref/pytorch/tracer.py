"""Runs a function on tensors without data, and adds a node to a graph for each ATen operator that it calls.

Nothing is executed, so tracing is quick at any size and leaves the inputs as they are. PyTorch's meta kernels
give the shapes, strides and types. The stand-ins claim to be on the CPU, so the graph is the same on every device.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from .. import functions as f
from ..arrays import Typed, is_float, to_host
from ..errors import Error, Unsupported
from ..graph import Graph, Value
from .memory import Layout, Storage, known
from .rules import Result, find_decomposition, find_rule, type_of

aten: Any = torch.ops.aten

# Functions that PyTorch would take apart before its dispatcher shows them, with what to call in their place.
REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {}
# The meta kernel has seen these, and they say nothing more about the values.
SETTLED_KEYWORDS = {"device", "dtype", "layout", "memory_format", "non_blocking", "pin_memory"}
VIEWS_IN_ALL_BUT_NAME = {aten._unsafe_view.default, aten.unsafe_split.Tensor, aten.unsafe_split_with_sizes.default}


class Traced(torch.Tensor):
    """A stand-in for a tensor."""

    tracer: "Tracer"
    meta: torch.Tensor
    memory: Storage

    __torch_function__: Any = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise Error("a tensor has outlived the reference that was traced to make it: it never had any data")

    def __repr__(self, *, tensor_contents: object = None) -> str:
        return f"Traced({list(self.meta.shape)}, {self.meta.dtype})"


class Tracer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.graph = Graph()
        # By the id of a real tensor, which is kept so that the id stays its own.
        self._stand_ins: dict[int, tuple[torch.Tensor, Traced]] = {}
        self._names: dict[int, str] = {}

    def call(self, reference: Callable[..., Any], inputs: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        with torch.inference_mode(False), torch.enable_grad(), restored(reference):
            named = [(f"input{position}", given) for position, given in enumerate(inputs)]
            if isinstance(reference, torch.nn.Module):
                self._names = {id(tensor): name for name, tensor in reference.state_dict(keep_vars=True).items()}
            arguments = [self._argument(name, given) for name, given in named]
            options = {name: self._argument(name, given) for name, given in keywords.items()}
            with self, Interceptor(self):
                return reference(*arguments, **options)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile PyTorch's functions do their usual work."""
        with torch._C.DisableTorchFunction(), _disable_current_modes():
            yield

    def tensors(self, outputs: Mapping[str, Any]) -> dict[str, Traced]:
        for name, output in outputs.items():
            if not isinstance(output, torch.Tensor):
                raise Error(f"the reference's {name} is a {type(output).__name__}: it must be a PyTorch tensor")
        return {name: self.stand_in(output) for name, output in outputs.items()}

    def value_of(self, tensor: torch.Tensor) -> Value:
        traced = self.stand_in(tensor)
        return traced.memory.read(Layout.of(traced.meta))

    def stand_in(self, tensor: torch.Tensor, name: str | None = None) -> Traced:
        """The first time that a real tensor is seen, it becomes an input of the graph."""
        if isinstance(tensor, Traced):
            if tensor.tracer is not self:
                raise Error("the reference kept a tensor from an earlier trace, which never had any data")
            return tensor
        if id(tensor) not in self._stand_ins:
            with self.paused():
                self._stand_ins[id(tensor)] = tensor, self._new_input(tensor, name or self._names.get(id(tensor)))
        return self._stand_ins[id(tensor)][1]

    def wrap(self, meta: torch.Tensor, memory: Storage) -> Traced:
        shape, strides, offset = Layout.of(meta)
        traced: Any = torch.Tensor._make_wrapper_subclass(
            Traced, shape, strides, offset, dtype=meta.dtype, device="cpu"
        )
        traced.tracer, traced.meta, traced.memory = self, meta, memory
        return traced

    def new_tensor(self, value: Value | None, like: torch.Tensor) -> Traced:
        """With the shape and type of a meta tensor, and its layout unless that has gaps."""
        meta = torch.empty_like(like)
        if value is not None and meta.numel() > 0:
            value = f.cast(value, type_of(meta.dtype))
            value = value.reshape(meta.shape) if value.size == meta.numel() else value.broadcast_to(meta.shape)
        return self.wrap(meta, Storage(value if meta.numel() > 0 else None, Layout.of(meta)))

    def _argument(self, name: str, given: Any) -> Any:
        def convert(leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor) and (isinstance(leaf, Typed) or hasattr(leaf, "__dlpack__")):
                values, dtype = to_host(leaf)
                is_bool = str(getattr(leaf, "dtype", "")) == "bool"
                leaf = torch.from_numpy(values.copy()).to(torch.bool if is_bool else getattr(torch, dtype.lower()))
            return self.stand_in(leaf, name) if isinstance(leaf, torch.Tensor) else leaf

        is_array = lambda leaf: isinstance(leaf, Typed)  # noqa: E731
        # Anything else is passed on as it is, not rebuilt.
        has_arrays = any(is_array(leaf) or hasattr(leaf, "__dlpack__") for leaf in tree_leaves(given, is_array))
        return tree_map(convert, given, is_leaf=is_array) if has_arrays else given

    def _new_input(self, tensor: torch.Tensor, name: str | None) -> Traced:
        if tensor.is_meta or tensor.layout != torch.strided or tensor.is_nested or tensor.is_complex():
            raise Unsupported("a tensor is complex, sparse, nested or without data")
        meta = torch.empty_like(tensor, device="meta")
        value = None
        if meta.numel() > 0:
            order = Layout.of(meta).order()
            value = self.graph.input(tensor.detach().permute(order), name).permute(np.argsort(order).tolist())
        traced = self.new_tensor(value, meta)
        traced.memory.is_repacked = Layout.of(tensor) != Layout.of(meta)
        return traced.requires_grad_(tensor.requires_grad)  # type: ignore[return-value]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            args, kwargs = tree_map_only(torch.Tensor, self.stand_in, (args, kwargs or {}))
            if "device" in kwargs:
                kwargs["device"] = torch.device("cpu")
            return self._dispatch(func, args, kwargs)

    def _dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func is aten._local_scalar_dense.default:
            return self.numbers_of(args[0], "a Python number").item()
        if torch.Tag.inplace_view in func.tags:
            return self._change_view(func, args, kwargs)
        if not func._schema.is_mutable:
            if (steps := find_decomposition(func)) is not None:
                with self:
                    if (result := steps(*args, **kwargs)) is not NotImplemented:
                        return result
            if (translate := find_rule(func)) is not None:
                return self._translate(func, translate, args, kwargs)
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if func.is_view or func in VIEWS_IN_ALL_BUT_NAME:
            return self._view(func, args, kwargs)
        if torch.Tag.view_copy in func.tags and not func._schema.is_mutable:
            with self:
                view = getattr(aten, func.overloadpacket.__name__.removesuffix("_copy"))(*args, **kwargs)
                return tree_map_only(torch.Tensor, lambda x: x.clone(memory_format=torch.contiguous_format), view)
        if func._schema.is_mutable and func.namespace == "aten":
            return self._mutate(func, args, kwargs)
        raise Unsupported(f"dmlref does not cover the operator {func}")

    def numbers_of(self, tensor: torch.Tensor, purpose: str) -> Any:
        values = known(self.value_of(tensor), purpose) if tensor.numel() > 0 else np.empty(tensor.shape)
        return values.astype(bool) if tensor.dtype == torch.bool else values

    def _on_meta(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = tree_map_only(Traced, lambda tensor: tensor.meta, (args, kwargs))
        if any(argument.name == "device" and argument.kwarg_only for argument in func._schema.arguments):
            kwargs = (
                kwargs | {"device": torch.device("meta")} | ({"pin_memory": False} if "pin_memory" in kwargs else {})
            )
        return func(*args, **kwargs)

    def _view(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        base = args[0]
        if func is aten.as_strided.default and base.memory.is_repacked:
            raise Unsupported(f"{func} on an input that has gaps, overlaps or an offset")

        def view(meta: torch.Tensor) -> Traced:
            if meta.dtype != base.dtype or meta.is_neg():
                raise Unsupported(f"dmlref does not cover the operator {func}")
            with torch.inference_mode(base.is_inference()):
                return self.wrap(meta, base.memory)

        return tree_map_only(torch.Tensor, view, self._on_meta(func, args, kwargs))

    def _change_view(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Traced:
        tensor = args[0]
        is_resize = func is aten.resize_.default
        if (
            func.overloadpacket in (aten.set_, aten.resize_as_)
            or is_resize
            and tensor.numel() not in (0, np.prod(args[1]))
        ):
            raise Unsupported(f"dmlref does not cover the operator {func}")
        was_empty = tensor.numel() == 0
        self._on_meta(func, args, kwargs)
        if was_empty and tensor.meta.numel() > 0:
            tensor.memory = Storage(unwritten(self.graph, tensor.meta), Layout.of(tensor.meta))
        with no_dispatch():
            tensor.data = self.wrap(tensor.meta, tensor.memory)
        return tensor

    def _mutate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """An operator that works in place, or has `out`, is its plain form and then a write."""
        outs = [argument.name for argument in func._schema.arguments if argument.is_out]
        name = func.overloadpacket.__name__
        name = name if outs else name.replace("__i", "__", 1) if name.endswith("__") else name.removesuffix("_")
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        if is_random or not outs and (name == func.overloadpacket.__name__ or not hasattr(aten, name)):
            raise Unsupported(f"dmlref does not cover the operator {func}")
        targets = [kwargs.pop(out) for out in outs] or [args[0]]
        with self:
            results = getattr(aten, name)(*args, **kwargs)
        for target, result in zip(targets, tree_leaves(results), strict=True):
            if outs and target.shape != result.shape:
                self._change_view(aten.resize_.default, (target, list(result.shape)), {})
            if target.numel() > 0:
                self._store(target, self.value_of(result))
        return targets[0] if len(targets) == 1 else tuple(targets)

    def _store(self, target: Traced, value: Value) -> None:
        target.memory.write(Layout.of(target.meta), f.cast(value, type_of(target.dtype)).broadcast_to(target.shape))

    def _translate(self, func: Any, translate: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        metas = self._on_meta(func, args, kwargs)
        outputs = list(metas) if isinstance(metas, tuple | list) else [metas]
        first = next(meta for meta in outputs if meta is not None)
        try:
            with self.graph.named(func.overloadpacket.__name__):
                values = [None] * len(outputs)
                if first.numel() > 0:
                    values = self._apply(translate, first, args, kwargs)
                tensors = [
                    None
                    if meta is None
                    else self.new_tensor(unwritten(self.graph, meta) if value is None else value, meta)
                    for meta, value in zip(outputs, values, strict=True)
                ]
        except Error as reason:
            raise Unsupported(f"dmlref does not cover this use of {func}: {reason}") from None
        return type(metas)(tensors) if isinstance(metas, tuple | list) else tensors[0]

    def _apply(
        self, translate: Callable[..., Any], first: torch.Tensor, args: Any, kwargs: dict[str, Any]
    ) -> list[Any]:
        result = Result(
            self.graph,
            tuple(first.shape),
            type_of(first.dtype),
            first.dtype == torch.bool,
            promoted=lambda: type_of(torch.result_type(*(getattr(x, "meta", x) for x in args[:2]))),
            update=lambda position, value: self._store(args[position], value),
        )
        kept = {name: given for name, given in kwargs.items() if name not in SETTLED_KEYWORDS}
        operands, options = tree_map_only(Traced, self.value_of, (args, kept))
        try:
            inspect.signature(translate).bind(result, *operands, **options)
        except TypeError as reason:
            raise Unsupported(str(reason)) from None
        values = translate(result, *operands, **options)
        return list(values) if isinstance(values, tuple | list) else [values]


def unwritten(graph: Graph, meta: torch.Tensor) -> Value | None:
    """A reference that reads what it never wrote expects NaN."""
    dtype = type_of(meta.dtype)
    return f.full(graph, meta.shape, np.nan if is_float(dtype) else 0, dtype) if meta.numel() > 0 else None


class Interceptor(TorchFunctionMode):
    """Swaps real tensors, such as a module's parameters, for stand-ins before autograd sees them."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.is_autocast_enabled("cuda"):
            raise Unsupported("a reference under CUDA's autocast: write its casts out")
        if any(isinstance(leaf, torch.Tensor) and not isinstance(leaf, Traced) for leaf in tree_leaves((args, kwargs))):
            args, kwargs = tree_map_only(torch.Tensor, self.tracer.stand_in, (args, kwargs))
        if func is torch.Tensor.tolist:
            with self.tracer.paused():
                return self.tracer.numbers_of(args[0], "a Python list").tolist()
        if func in (torch.Tensor.numpy, torch.Tensor.__array__, torch.Tensor.data_ptr, torch.Tensor.__dlpack__):
            raise Unsupported(f"the reference calls {func.__name__}: it must compute with PyTorch's operators alone")
        try:
            return REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))
        except RuntimeError as error:
            if "data is not allocated" not in str(error):
                raise
            raise Unsupported(
                f"dmlref does not cover this use of {func.__name__}: it reads a tensor's memory"
            ) from None


@contextlib.contextmanager
def restored(reference: object) -> Iterator[None]:
    """A module that caches tensors must not keep stand-ins."""
    owner = getattr(reference, "__self__", reference)
    modules = list(owner.modules()) if isinstance(owner, torch.nn.Module) else []
    saved = [(table, dict(table)) for module in modules for table in (vars(module), module._buffers)]
    try:
        yield
    finally:
        for table, contents in saved:
            table.clear()
            table.update(contents)
