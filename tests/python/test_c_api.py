"""What <dmlref/oracle.h> promises that the package itself never asks of it."""

import ctypes
import json

import numpy as np
import pytest

import dmlref
from dmlref import native

TENSOR = {"DataType": "FLOAT32", "Sizes": [2]}
DESC = {"type": "ELEMENT_WISE_NEGATE", "desc": {"InputTensor": TENSOR, "OutputTensor": TENSOR | {"Strides": [2]}}}


def request_for(output, initial=None):
    request = native.Request(
        ctypes.sizeof(native.Request), descJson=json.dumps(DESC).encode(), inputCount=1, outputCount=1
    )
    request.inputs, request.outputs = native.buffers([np.float32([1, 2])]), native.buffers([np.float32(output)])
    if initial is not None:
        request.initialOutputs = native.buffers([np.float32(initial)])
    return request


def status_of(request):
    with native.verdict_of("dmlrefJudge", request) as verdict:
        return native.STATUSES[verdict.status]


def test_a_request_of_the_first_release_is_read_to_its_own_end():
    request = request_for([-1, 0, -2])
    request.size, request.graphJson, request.arithmetic = 56, b"not ours", b"not ours"
    assert status_of(request) == "pass"
    for size in (0, 48, 64, ctypes.sizeof(request) + 8):
        request.size = size
        with pytest.raises(dmlref.Error, match=f"size is {size}"):
            status_of(request)


def test_gaps_may_hold_anything_but_nothing_may_change_past_the_tensor():
    assert status_of(request_for([-1, 99, -2, 7], initial=[7, 7, 7, 7])) == "pass"
    assert status_of(request_for([-1, 7, -2, 99], initial=[7, 7, 7, 7])) == "fail"


def test_bad_arguments_are_errors():
    request, small = request_for([0, 0, 0]), native.buffers([np.float32([0])])
    for function, arguments, message in [
        ("dmlrefCompute", (None, small), "request is null"),
        ("dmlrefCompute", (request, None), "results is null"),
        ("dmlrefCompute", (request, small), "OutputTensor's buffer is 4"),
        ("dmlrefLimits", (request, small, small), "OutputTensor's buffer is 4"),
        ("dmlrefConvert", (1, 1, small, 99, small), "targetType is 99"),
        ("dmlrefConvert", (2, 1, small, 2, small), "source's buffer is 4"),
        ("dmlrefConvert", (2**63, 1, small, 2, small), "count is"),
        ("dmlrefOpenCases", (b"x.json", None), "file is null"),
        ("dmlrefLoadCase", (None, 0, None, ctypes.POINTER(native.Case)()), "file is null"),
    ]:
        with pytest.raises(dmlref.Error, match=message):
            native.call(function, *arguments)
    request.graphJson = b"{}"
    with pytest.raises(dmlref.Error, match="exactly one"):
        status_of(request)


def test_calls_release_the_gil():
    assert not native.library().dmlrefJudge._flags_ & ctypes._FUNCFLAG_PYTHONAPI
