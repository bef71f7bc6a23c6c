"""OpenVINO 2025 or later as a worker, through the C library that its wheel, its archives and conda-forge all have.

It imports nothing of ONNX, whose protobuf library can clash with OpenVINO's.
"""

import ctypes
import importlib.util
import json
import os
import sys
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

# ov_element_type_e by ONNX's names.
CODES = dict(BOOL=1, BFLOAT16=2, FLOAT16=3, FLOAT=4, DOUBLE=5, INT4=6, INT8=7, INT16=8, INT32=9, INT64=10, UINT4=14)
CODES |= dict(UINT8=16, UINT16=17, UINT32=18, UINT64=19, FLOAT8E4M3FN=21, FLOAT8E5M2=22)
TYPES = {code: name for name, code in CODES.items()}
INVALID_C_PARAM = -14


class Shape(ctypes.Structure):
    _fields_ = [("rank", c_int64), ("dims", ctypes.POINTER(c_int64))]


class Version(ctypes.Structure):
    _fields_ = [("build", c_char_p), ("description", c_char_p)]


def find_library() -> Path:
    folders = [Path(folder) for folder in os.environ.get("OPENVINO_LIB_PATHS", "").split(os.pathsep) if folder]
    # The wheel is only located: importing it would start its telemetry.
    wheel = importlib.util.find_spec("openvino")
    folders += [Path(folder, "libs") for folder in (wheel and wheel.submodule_search_locations) or []]
    for folder in [*folders, Path(sys.prefix, "lib")]:
        if library := min(folder.glob("libopenvino_c.*"), default=None):
            return library
    raise RuntimeError("libopenvino_c is not installed here: name its folder in OPENVINO_LIB_PATHS")


class Device:
    def __init__(self, name: str, properties: dict[str, str]) -> None:
        self.library, self.name, self.core = ctypes.CDLL(str(find_library())), name.encode(), c_void_p()
        self.library.ov_get_last_err_msg.restype = c_char_p
        version, full_name = Version(), c_char_p()
        self.call("ov_get_openvino_version", byref(version))
        release = version.build.decode().partition("-")[0]
        if release < "2025":
            raise RuntimeError(f"version {release} numbers its types differently: use 2025 or later")
        self.call("ov_core_create", byref(self.core))
        for key, value in properties.items():
            self.call("ov_core_set_property", self.core, self.name, key.encode(), value.encode(), None)
        self.call("ov_core_get_property", self.core, self.name, b"FULL_DEVICE_NAME", byref(full_name))
        self.description = f"OpenVINO {release}, {name} ({(full_name.value or b'').decode().strip()})"

    def call(self, function: str, *arguments: Any) -> None:
        if (status := getattr(self.library, function)(*arguments)) == INVALID_C_PARAM:
            raise RuntimeError(f"{function} refused its arguments")  # the last message would be an older one
        if status != 0:
            text = (self.library.ov_get_last_err_msg() or function.encode()).decode(errors="replace")
            raise RuntimeError(" ".join(line for line in text.splitlines() if not line.startswith("Exception from")))

    def run(self, folder: Path, inputs: dict[str, Any], outputs: dict[str, str]) -> dict[str, Any]:
        with ExitStack() as owned:

            def create(kind: str, function: str, *arguments: Any) -> c_void_p:
                handle = c_void_p()
                self.call(function, *arguments, byref(handle))
                owned.callback(getattr(self.library, f"ov_{kind}_free"), handle)
                return handle

            file = os.fsencode(folder / "model.onnx")
            model = create("model", "ov_core_read_model", self.core, file, None)
            compiled = create("compiled_model", "ov_core_compile_model", self.core, model, self.name, c_size_t(0))
            request = create("infer_request", "ov_compiled_model_create_infer_request", compiled)
            for name, given in inputs.items():
                if given["type"] not in CODES:
                    raise RuntimeError(f"the type {given['type']} is not supported")
                shape = Shape(len(given["dims"]), (c_int64 * len(given["dims"]))(*given["dims"]))
                tensor = create("tensor", "ov_tensor_create", CODES[given["type"]], shape)
                data = (folder / given["file"]).read_bytes()
                ctypes.memmove(self.data_of(tensor), data, len(data))
                self.call("ov_infer_request_set_tensor", request, name.encode(), tensor)
            self.call("ov_infer_request_infer", request)
            fetch = "ov_infer_request_get_output_tensor_by_index"
            made = {
                name: self.save(create("tensor", fetch, request, c_size_t(index)), folder / f"out{index}")
                for index, name in enumerate(outputs)
            }
        return made

    def data_of(self, tensor: c_void_p) -> c_void_p:
        data = c_void_p()
        self.call("ov_tensor_data", tensor, byref(data))
        return data

    def save(self, tensor: c_void_p, path: Path) -> dict[str, Any]:
        code, shape, size = ctypes.c_int(), Shape(), c_size_t()
        self.call("ov_tensor_get_element_type", tensor, byref(code))
        self.call("ov_tensor_get_byte_size", tensor, byref(size))
        dims = []
        if self.library.ov_tensor_get_shape(tensor, byref(shape)) == 0:  # it refuses a scalar
            dims = shape.dims[: shape.rank]
            self.library.ov_shape_free(byref(shape))
        if code.value not in TYPES:
            raise RuntimeError(f"an output of the element type {code.value} is not supported")
        path.write_bytes(ctypes.string_at(self.data_of(tensor), size.value) if size.value else b"")
        return {"file": path.name, "type": TYPES[code.value], "dims": dims}


def answer(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def main() -> None:
    try:
        device = Device(sys.argv[1], json.loads(sys.argv[2]))
    except (RuntimeError, OSError) as error:
        answer(error=str(error))
        return
    answer(description=device.description)
    for request in map(json.loads, sys.stdin):
        try:
            answer(outputs=device.run(Path(request["folder"]), request["inputs"], request["outputs"]))
        except RuntimeError as error:
            answer(error=str(error))


if __name__ == "__main__":
    main()
