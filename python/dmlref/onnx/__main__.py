"""`dmlref onnx`, which is also `python -m dmlref.onnx`."""

import argparse
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dmlref.errors import Error
from dmlref.runner import serve

from .backends import describe, open_backend
from .check import PART_MIB, check_model
from .convert import model_to_case
from .export import run_case
from .feeds import random_feeds, read_feeds
from .judging import FAIL, PASS
from .model import MOST_TENSOR_MIB, Model
from .reports import check_report_path
from .result import printable

BACKENDS = "onnxruntime[:PROVIDER] (the default), openvino[:DEVICE], onnxruntime-node[:PROVIDER] or MODULE:FUNCTION"


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return key, value


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def size(text: str) -> tuple[str, int]:
    name, value = pair(text)
    return name, count(value)


def make_parser() -> argparse.ArgumentParser:
    backend = argparse.ArgumentParser(add_help=False)
    backend.add_argument("--backend", default="onnxruntime", help=BACKENDS)
    backend.add_argument(
        "--option", type=pair, action="append", default=[], help="NAME=VALUE, for the provider or device"
    )
    backend.add_argument("--profile", help="the arithmetic that the backend may use, as for dmlref check")
    model = argparse.ArgumentParser(add_help=False)
    model.add_argument("model", type=Path, help="an .onnx file")
    model.add_argument(
        "--feeds", type=Path, help="an .npz archive, or a folder with input_0.pb; by default they are random"
    )
    model.add_argument("--size", type=size, action="append", default=[], help="NAME=N, for a dimension of random feeds")
    model.add_argument("--seed", type=count, default=0, help="of random feeds")
    model.add_argument(
        "--max-tensor-mib", type=count, default=MOST_TENSOR_MIB, help="refuse a model with a larger tensor"
    )

    parser = argparse.ArgumentParser(prog="dmlref onnx", description="Test a backend that takes ONNX models.")
    commands = parser.add_subparsers(required=True, dest="command")
    check = commands.add_parser("check", parents=[model, backend], help="judge a backend on a model, node by node")
    check.add_argument("--report", type=Path, action="append", default=[], help="a .json, .xml or .html file")
    check.add_argument("--save-failing", type=Path, help="an .onnx file for the first failing node, with .npz feeds")
    check.add_argument("--allow-unjudged", action="store_true", help="exit 0 though some nodes were not judged")
    check.add_argument("--allow-inconclusive", action="store_true", help="exit 0 though some were inconclusive")
    check.add_argument("--part-mib", type=count, default=PART_MIB, help="how much of the model runs at a time")
    check.add_argument("--progress", action="store_true", default=None, help="show the bar also without a terminal")
    convert = commands.add_parser("convert", parents=[model], help="write a model as a case file")
    convert.add_argument("--out", type=Path, required=True, help="the .json file")
    commands.add_parser("runner", parents=[backend], help="be a runner: dmlref check --backend 'dmlref onnx runner'")
    return parser


def model_and_feeds(arguments: argparse.Namespace) -> tuple[Model, dict[str, Any]]:
    if arguments.feeds and arguments.size:
        raise Error("--size is for random feeds, so it does not go with --feeds")
    model = Model(arguments.model)
    if arguments.feeds:
        return model, read_feeds(model, arguments.feeds)
    feeds = random_feeds(model, dict(arguments.size), arguments.seed, arguments.max_tensor_mib)
    shapes = [f"{name} {list(feed.shape)}" for name, feed in feeds.items()]
    print(printable(f"Random feeds: {', '.join(shapes[:6])}{', ...' if len(shapes) > 6 else ''}"), flush=True)
    return model, feeds


def check(arguments: argparse.Namespace) -> int:
    for path in arguments.report:
        check_report_path(path)
    if saved := arguments.save_failing:
        written = {saved.resolve(), saved.with_suffix(".npz").resolve()}
        if saved.suffix.lower() != ".onnx" or written & {
            path.resolve() for path in (arguments.model, arguments.feeds) if path
        }:
            raise Error(f"{saved}: --save-failing needs an .onnx file, and must not replace the model or its feeds")
    result = check_model(
        *model_and_feeds(arguments),
        open_backend(arguments.backend, dict(arguments.option)),
        profile=arguments.profile or "default",
        allow_unjudged=arguments.allow_unjudged,
        allow_inconclusive=arguments.allow_inconclusive,
        part_mib=arguments.part_mib,
        max_tensor_mib=arguments.max_tensor_mib,
        progress=arguments.progress,
    )
    print(result, flush=True)
    for path in arguments.report:
        result.write_report(path)
    if saved and result.first_failing_node:
        result.save_failing_node(saved)
        print(f"It is in {saved}, with its feeds in {saved.with_suffix('.npz')}.", flush=True)
    return {PASS: 0, FAIL: 1}.get(result.status, 3)


def convert(arguments: argparse.Namespace) -> int:
    if arguments.out.suffix.lower() != ".json":
        raise Error(f"{arguments.out}: a case file's name must end in .json")
    case = model_to_case(*model_and_feeds(arguments), max_tensor_mib=arguments.max_tensor_mib)
    case.save(arguments.out)
    print(f"Wrote a graph of {len(case.graph['nodes'])} nodes to {arguments.out}.")
    return 0


def runner(arguments: argparse.Namespace) -> int:
    backend = open_backend(arguments.backend, dict(arguments.option), fall_back=False)
    serve(functools.partial(run_case, backend=backend), describe(backend), arguments.profile)
    return 0


def main(words: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(words)
    try:
        return {"check": check, "convert": convert, "runner": runner}[arguments.command](arguments)
    except (Error, OSError, MemoryError) as error:
        print(printable(f"dmlref: {str(error) or 'out of memory'}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
