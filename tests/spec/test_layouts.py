"""The sizes and offsets of what `dmlref spec --lang` prints, against those that C++ gives DirectML.h.

Python and Rust are always checked. With ALL_LANGUAGES=1 so are the others, where their compiler is on the PATH.
"""

import ctypes
import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path

from program import ROOT, output_of, spec

OPERATORS = json.loads(spec("--json"))["operators"]
HELPERS = {
    "DML_BUFFER_TENSOR_DESC": [
        *("DataType", "Flags", "DimensionCount", "Sizes", "Strides"),
        *("TotalTensorSizeInBytes", "GuaranteedBaseOffsetAlignment"),
    ],
    "DML_TENSOR_DESC": ["Type", "Desc"],
    "DML_OPERATOR_DESC": ["Type", "Desc"],
    "DML_SCALE_BIAS": ["Scale", "Bias"],
    "DML_SIZE_2D": ["Width", "Height"],
}
STRUCTS = HELPERS | {op["struct"]: [field["name"] for field in op["fields"]] for op in OPERATORS}
other_language = unittest.skipUnless(os.environ.get("ALL_LANGUAGES"), "set ALL_LANGUAGES=1")


def statements(size, offset):
    """Code that prints each struct's size and then its fields' offsets. S stands for the struct, F for the field."""
    return "\n".join(
        line
        for struct, fields in STRUCTS.items()
        for line in [size.format(S=struct), *(offset.format(S=struct, F=field) for field in fields)]
    )


def measured(files, *commands):
    """Runs commands in a folder with these files, and labels the numbers that the last one prints."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        outputs = [output_of(*command, cwd=folder) for command in commands]
    labels = statements("{S}", "{S}.{F}").split()
    return dict(zip(labels, map(int, outputs[-1].split()), strict=True))


class LayoutTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        headers = os.environ.get("DIRECTX_HEADERS", "/usr/include")
        includes = [f"-I{path}" for path in (ROOT / "include", headers, f"{headers}/directx", f"{headers}/wsl/stubs")]
        body = statements('printf("%zu ", sizeof({S}));', 'printf("%zu ", offsetof({S}, {F}));')
        source = f"#include <DirectML.h>\n#include <stddef.h>\n#include <stdio.h>\nint main() {{\n{body}\n}}\n"
        compile_it = [os.environ.get("CXX", "c++"), "-DDML_TARGET_VERSION_USE_LATEST", *includes, "main.cpp"]
        cls.expected = measured({"main.cpp": source}, compile_it, ["./a.out"])

    def check(self, files, *commands):
        if not shutil.which(commands[0][0]):
            self.skipTest(f"no {commands[0][0]}")
        self.assertEqual(measured(files, *commands), self.expected)

    def test_json(self):
        self.assertEqual(self.expected["DML_GRU_OPERATOR_DESC"], 88)
        self.assertEqual(self.expected["DML_BATCH_NORMALIZATION_OPERATOR_DESC"], 64)
        for operator in OPERATORS:
            self.assertEqual(operator["structSize"], self.expected[operator["struct"]])
            for field in operator["fields"]:
                self.assertEqual(field["offset"], self.expected[f"{operator['struct']}.{field['name']}"])

    def test_python(self):
        """Each operator's output by itself."""
        actual = {}
        for operator in OPERATORS:
            module = {}
            exec(spec(operator["name"], "--lang", "python"), module)
            self.assertEqual(module[operator["type"]], operator["value"])
            for struct in STRUCTS.keys() & module.keys():
                actual[struct] = ctypes.sizeof(module[struct])
                actual |= {f"{struct}.{name}": getattr(module[struct], name).offset for name in STRUCTS[struct]}
        self.assertEqual(actual, self.expected)

    def test_rust(self):
        """Each operator's output is a module by itself. The helper types come from the output for all."""
        files = {f"op{op['value']}.rs": spec(op["name"], "--lang", "rust") for op in OPERATORS}
        uses = "".join(f"mod op{op['value']}; use op{op['value']}::{op['struct']};\n" for op in OPERATORS)
        body = statements("size_of::<{S}>(),", "offset!({S}, {F}),")
        files["all.rs"] = spec("--lang", "rust")
        files["main.rs"] = f"""
            #[allow(unused_imports)] use std::mem::{{size_of, MaybeUninit}};
            mod all; use all::*;
            {uses}
            macro_rules! offset {{ ($s:ty, $f:ident) => {{ unsafe {{
                let value = MaybeUninit::<$s>::uninit();
                (std::ptr::addr_of!((*value.as_ptr()).$f) as *const u8).offset_from(value.as_ptr().cast()) as usize
            }} }} }}
            fn main() {{ for number in [{body}] {{ println!("{{}}", number); }} }}"""
        self.check(files, ["rustc", "--edition=2021", "-Dwarnings", "main.rs"], ["./main"])

    @other_language
    def test_go(self):
        body = statements("fmt.Println(unsafe.Sizeof({S}{{}}))", "fmt.Println(unsafe.Offsetof({S}{{}}.{F}))")
        files = {
            "descs.go": spec("--lang", "go").replace("package directml", "package main"),
            "main.go": f'package main\nimport ("fmt"; "unsafe")\nfunc main() {{\n{body}\n}}\n',
        }
        self.check(files, ["go", "run", *files])

    @other_language
    def test_delphi(self):
        body = statements("WriteLn(SizeOf({S}));", "WriteLn(PtrUInt(@{S}(nil^).&{F}));")
        files = {"DirectML.pas": spec("--lang", "delphi"), "main.pas": f"uses DirectML;\nbegin\n{body}\nend.\n"}
        self.check(files, ["fpc", "main.pas"], ["./main"])

    @other_language
    def test_zig(self):
        body = statements("@sizeOf({S}),", '@offsetOf({S}, "{F}"),')
        main = f"""
            extern fn printf([*:0]const u8, ...) c_int;
            const numbers = [_]c_int{{ {body} }};
            export fn main() c_int {{ for (numbers) |number| _ = printf("%d ", number); return 0; }}"""
        build = ["zig", "build-obj", "-OReleaseSmall", "-fPIC", "-lc", "main.zig"]
        self.check({"main.zig": spec("--lang", "zig") + main}, build, ["cc", "main.o"], ["./a.out"])

    @other_language
    def test_nim(self):
        body = statements("echo sizeof({S})", "echo offsetOf({S}, {F})")
        files = {"descs.nim": spec("--lang", "nim"), "main.nim": f"import descs\n{body}\n"}
        self.check(files, ["nim", "c", "--nimcache:cache", "main.nim"], ["./main"])

    @other_language
    def test_d(self):
        body = statements("writeln({S}.sizeof);", "writeln({S}.{F}.offsetof);")
        files = {"main.d": f"import descs, std.stdio;\nvoid main() {{\n{body}\n}}\n", "descs.d": spec("--lang", "d")}
        self.check(files, ["ldc2", *files], ["./main"])

    def check_dotnet(self, language, extension, main):
        if not shutil.which("dotnet"):
            self.skipTest("no dotnet")
        version = output_of("dotnet", "--version").split(".")[0]
        files = {
            f"Descs.{extension}": spec("--lang", language),
            f"Main.{extension}": main,
            f"main.{extension}proj": f"""<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>
                <TargetFramework>net{version}.0</TargetFramework><UseAppHost>false</UseAppHost></PropertyGroup></Project>""",
            "nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>",
        }
        self.check(files, ["dotnet", "build", "--disable-build-servers", "-o", "out"], ["dotnet", "out/main.dll"])

    @other_language
    def test_csharp(self):
        body = statements("WriteLine(SizeOf<{S}>());", 'WriteLine(OffsetOf<{S}>("{F}"));')
        usings = "using static System.Console;\nusing static System.Runtime.InteropServices.Marshal;\n"
        self.check_dotnet("csharp", "cs", usings + body)

    @other_language
    def test_vb(self):
        body = statements("WriteLine(SizeOf(Of {S})())", 'WriteLine(OffsetOf(Of {S})("{F}").ToInt64())')
        imports = "Imports System.Console\nImports System.Runtime.InteropServices.Marshal\n"
        self.check_dotnet("vb", "vb", f"{imports}Module Probe\nSub Main()\n{body}\nEnd Sub\nEnd Module\n")


if __name__ == "__main__":
    unittest.main()
