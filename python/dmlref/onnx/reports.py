"""A model's result in the formats of `dmlref check --report`. Each node is a case."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from dmlref.arrays import Json
from dmlref.errors import Error
from dmlref.files import plain, replacing
from dmlref.verdict import TensorVerdict

from .judging import FAIL, INCONCLUSIVE, PASS, UNJUDGED
from .result import ModelResult, NodeResult, printable

STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em auto; max-width: 75em; padding: 0 1em; color: #222 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25em .6em; border-bottom: 1px solid #ddd }
td:first-child { overflow-wrap: anywhere } pre { margin: 0; white-space: pre-wrap }
meter { width: 8em; margin-right: .5em }
.fail { background: #fde3e1 } .inconclusive, .unjudged { background: #fdf3d0 }
"""


def tensor_row(tensor: TensorVerdict) -> Json:
    row = {key: getattr(tensor, key) for key in ("name", "elements", "failing", "unconstrained", "resolution")}
    row |= {"rms": tensor.rms, "rms_limit": tensor.rms_limit} if tensor.rms_limit else {}
    if worst := tensor.worst:
        row["worst"] = {"coordinates": list(worst.coordinates), "actual": worst.actual, "expected": worst.exact}
        row["worst"] |= {"limit": worst.limit, "error_over_bound": worst.error_over_bound}
    return row | {"likely_causes": list(tensor.likely_causes)}


def node_row(node: NodeResult) -> Json:
    row: Json = {"name": node.name, "status": node.status.replace(UNJUDGED, "skip"), "operator": node.operator}
    row |= {"message": node.message} if node.message else {}
    if node.verdict is not None:
        keys = ("error_over_bound", "arithmetic", "unconstrained_share", "resolution", "estimated", "passes_under")
        row |= {key: value for key in keys if (value := getattr(node.verdict, key)) is not None}
        if node.status != PASS:
            row["tensors"] = [tensor_row(tensor) for tensor in node.verdict.tensors if tensor.status != PASS]
    return row


def json_report(result: ModelResult) -> bytes:
    names = {"passed": PASS, "failed": FAIL, "skipped": UNJUDGED, "inconclusive": INCONCLUSIVE}
    document: Json = {
        "format": "dmlref-report/1",
        "backend": result.backend,
        "criterion": f"profile {result.profile}",
        "status": result.status,
        "first_failing_node": result.first_failing_node,
        "summary": {key: len(result.having(status)) for key, status in names.items()},
        "errors": [],
        "cases": [node_row(node) for node in result.nodes],
    }
    return json.dumps(plain(document), indent=1).encode() + b"\n"


def child(parent: Element, tag: str, text: str = "", /, **attributes: object) -> Element:
    element = SubElement(parent, tag, {key.rstrip("_"): printable(str(value)) for key, value in attributes.items()})
    element.text = printable(text)
    return element


def junit_report(result: ModelResult) -> bytes:
    """What keeps the run from being green is an error there, since a skip would look green."""
    allowed = {UNJUDGED: result.allow_unjudged, INCONCLUSIVE: result.allow_inconclusive}
    tags = {
        status: "skipped" if is_allowed and result.having(PASS) else "error" for status, is_allowed in allowed.items()
    }
    tags |= {FAIL: "failure", PASS: ""}
    found = [tags[node.status] for node in result.nodes]
    counts = {"tests": len(found), "failures": found.count("failure"), "errors": found.count("error")}
    root = Element("testsuites", name="dmlref")
    suite = child(root, "testsuite", name="dmlref", skipped=found.count("skipped"), **counts)
    child(child(suite, "properties"), "property", name="backend", value=result.backend)
    for node, tag in zip(result.nodes, found, strict=True):
        case = child(suite, "testcase", classname=node.operator, name=node.name)
        if tag:
            child(case, tag, node.message, message=f"{node.status}: {node.message.partition(chr(10))[0]}")
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def html_report(result: ModelResult) -> bytes:
    page = Element("html", lang="en")
    head, body = child(page, "head"), child(page, "body")
    child(head, "meta", charset="utf-8")
    child(head, "title", f"dmlref: {result.status}")
    child(head, "style", STYLE)
    child(body, "h1", "dmlref report")
    child(body, "p", result.summary(), class_=result.status)
    for node in (node for status in (FAIL, INCONCLUSIVE) for node in result.having(status)):
        child(body, "h2", f"{node.status.upper()} {node.name} ({node.operator})")
        child(body, "pre", node.message)
    child(body, "h2", "Along the graph")
    table = child(body, "table")
    header = child(table, "tr")
    for title in ("node", "operator", "status", "error over its limit", "resolution"):
        child(header, "th", title)
    for node in result.nodes:
        row = child(table, "tr", class_=node.status)
        for text in (node.name, node.operator, node.status):
            child(row, "td", text)
        if node.verdict is None:
            child(row, "td", node.message, colspan=2)
            continue
        share = node.verdict.error_over_bound
        meter = child(
            child(row, "td"), "meter", value=min(share, 1) if math.isfinite(share) else 1, high=0.999, optimum=0
        )
        meter.tail = f"{share:.3g}"
        child(row, "td", f"{node.verdict.resolution:.2g}")
    return b"<!DOCTYPE html>\n" + bytes(tostring(page, "utf-8", "html")) + b"\n"


FORMATS: dict[str, Callable[[ModelResult], bytes]] = {".json": json_report, ".xml": junit_report, ".html": html_report}


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise Error(f"{path}: a report's name must end in {', '.join(FORMATS)}")


def write_report(result: ModelResult, path: Path) -> None:
    check_report_path(path)
    with replacing(path) as file:
        file.write(FORMATS[path.suffix.lower()](result))
