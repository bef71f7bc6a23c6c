"""Holds include/DirectML.h against Microsoft's header and against the operator table, as a compiler sees them."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "scripts/codegen"))
import table  # noqa: E402

OURS = ROOT / "include/DirectML.h"
VERSIONS = "1000 2000 2100 3000 3100 4000 4100 5000 5100 5200 6000 6100 6200 6300 6400".split()
PLATFORM = "#include <wsl/winadapter.h>\n#include <d3d12.h>\n"
PROBE_PRELUDE = """
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <type_traits>
#include <typeinfo>
// In the Itanium ABI, a pointer to a virtual method holds its offset in the table (plus 1 on x86).
template <typename Method> void printMethod(Method method) {
    std::size_t offset;
    std::memcpy(&offset, &method, sizeof offset);
    std::printf("slot %zu, %s\\n", offset / sizeof(void*), typeid(Method).name());
}
"""


def compiler(source, *arguments):
    headers = os.environ["DIRECTX_HEADERS"]
    folders = [f"-isystem{headers}{folder}" for folder in ("", "/directx", "/wsl/stubs")]
    command = [os.environ["CXX"], "-std=c++17", "-w", *folders, "-xc++", "-", *arguments]
    return subprocess.run(command, input=source, text=True, stdout=subprocess.PIPE, check=True).stdout


def output_of(source):
    with tempfile.TemporaryDirectory() as folder:
        compiler(source, "-o", f"{folder}/probe")
        return subprocess.run([f"{folder}/probe"], text=True, stdout=subprocess.PIPE, check=True).stdout.splitlines()


def in_namespaces(header, versions):
    """The header once per DML_TARGET_VERSION, so that one run of the compiler sees them all."""
    text = re.sub(r"^\s*#\s*(include|pragma once).*", "", header.read_text(encoding="utf-8-sig"), flags=re.MULTILINE)
    source = PLATFORM + "#define DMLREF_NO_UUIDS\n#undef STDAPI\n#define STDAPI HRESULT\n"
    for version in versions:
        source += f"#undef DIRECTML_H\n#undef DML_TARGET_VERSION\n#define DML_TARGET_VERSION 0x{version}\n"
        source += f"namespace v{version} {{\n{text}\n}}\n"
    return source


def questions(text):
    """About all that a preprocessed header declares: facts of its text, C++ numbers and C++ statements that print."""
    facts, numbers, prints = {}, [], {}
    for name in re.findall(r"static const UINT (\w+)", text):
        numbers.append(name)
    for name, body in re.findall(r"enum (DML_\w+)\s*\{(.*?)\}", text, re.DOTALL):
        numbers += [f"sizeof({name})", f"std::is_signed_v<std::underlying_type_t<{name}>>"]
        facts |= {f"enum of {value}": name for value in re.findall(r"(?:^|,)\s*(\w+)", body)}
        numbers += re.findall(r"(?:^|,)\s*(\w+)", body)
    for name, body in re.findall(r"(?:struct|union) (DML_\w+)\s*\{(.*?)\}", text, re.DOTALL):
        numbers += [f"sizeof({name})", f"alignof({name})"]
        for kind, field, extent in re.findall(r"([^;]+?)(\w+)\s*(\[\d+\])?;", body):
            facts[f"type of {name}.{field}"] = "".join(kind.split()).replace("FLOAT", "float") + extent
            numbers.append(f"offsetof({name}, {field})")
    facts |= {f"alias {name}": target for name, target in re.findall(r"using (DML_\w+) = (\w+);", text)}
    facts |= {f"flag operators of {name}": "yes" for name in re.findall(r"(DML_\w+) operator\s*\|\s*\(", text)}
    for name, base, body in re.findall(r"(IDML\w+)\s*:\s*(\w+)\s*\{(.*?)\}", text, re.DOTALL):
        facts[f"base of {name}"] = base
        for method in re.findall(r"virtual[^;]*?\b([A-Z][a-z]\w+)\s*\(", body):
            prints[f"{name}::{method}"] = f"printMethod(&{name}::{method});"
    for name in re.findall(r"HRESULT (DML\w+)\s*\(", text):
        prints[name] = f"std::puts(typeid({name}).name());"
    return facts, numbers, prints


def facts_of(header, versions):
    """By version, a dictionary of every name's value, size, offset, type or method slot."""
    source = in_namespaces(header, versions)
    sections = re.split(r"namespace v\d{4} \{", compiler(source, "-E", "-P"))[1:]
    facts, keys, calls = {}, [], ""
    for version, section in zip(versions, sections, strict=True):
        facts[version], numbers, prints = questions(section)
        keys += [(version, key) for key in [*numbers, *prints]]
        source += f"""namespace v{version} {{ void print() {{
            static const unsigned long numbers[] = {{{", ".join(numbers)}}};
            for (const unsigned long number : numbers) std::printf("%lu\\n", number);
            {" ".join(prints.values())} }} }}\n"""
        calls += f"v{version}::print();"
    answers = output_of(f"{PROBE_PRELUDE}{source}int main() {{ {calls} }}")
    for (version, key), answer in zip(keys, answers, strict=True):
        facts[version][key] = answer
    return facts


def iids_of(header):
    pairs = re.findall(r'DML_DECLARE_INTERFACE\("(.*?)"\) (\w+)', header.read_text(encoding="utf-8"))
    return {name: iid.lower() for iid, name in pairs}


class MicrosoftHeader(unittest.TestCase):
    def setUp(self):
        self.theirs = Path(os.environ["DMLREF_SHARED_DIR"]) / "abi/DirectML.h"

    def test_every_target_version_declares_the_same(self):
        ours, theirs = facts_of(OURS, VERSIONS), facts_of(self.theirs, VERSIONS)
        for version in VERSIONS:
            with self.subTest(version):
                self.assertEqual(sorted(set(ours[version].items()) ^ set(theirs[version].items())), [])
        latest = theirs["6400"]
        self.assertEqual(sum(key.startswith("sizeof") and key.endswith("_OPERATOR_DESC)") for key in latest), 1 + 177)
        self.assertEqual(sum(key.startswith("IDML") for key in latest), 25)
        self.assertRegex(latest["IDMLDevice1::CompileGraph"], "^slot 17,")
        self.assertNotIn("IDMLDevice1::CompileGraph", theirs["2000"])

    def test_uuidof_gives_every_iid(self):
        expected = iids_of(self.theirs)
        self.assertEqual(len(expected), 12)
        self.assertEqual(iids_of(OURS), expected)
        printed = output_of(f"""#include "{OURS}"\n#include <cstdio>
            void print(const GUID& iid) {{
                std::printf("%08x%04x%04x", iid.Data1, iid.Data2, iid.Data3);
                for (const unsigned char byte : iid.Data4) std::printf("%02x", byte);
                std::puts("");
            }}
            int main() {{ {"".join(f"print(__uuidof({name}));" for name in expected)} }}""")
        self.assertEqual(printed, [iid.replace("-", "") for iid in expected.values()])


class OperatorTable(unittest.TestCase):
    def test_descs_are_read_where_the_compiler_puts_their_fields(self):
        facts = facts_of(OURS, ["6400"])["6400"]
        for operator in table.load_operators():
            with self.subTest(operator["name"]):
                struct = f"DML_{operator.get('alias', operator['name'])}_OPERATOR_DESC"
                offsets = [int(facts[f"offsetof({struct}, {field['name']})"]) for field in operator["fields"]]
                self.assertEqual(table.c_layout(operator["fields"]), (offsets, int(facts[f"sizeof({struct})"])))
                self.assertEqual(int(facts[f"DML_OPERATOR_{operator['name']}"]), operator["id"])


if __name__ == "__main__":
    unittest.main()
