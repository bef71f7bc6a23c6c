"""The wheel's contents, laid out from the existing build. `scripts/test-release wheel` goes through pip."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dmlref

ROOT = Path(__file__).parents[2]
RUNTIMES = ("ld-linux", "libc.", "libm.", "libgcc_s.", "libstdc++.")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "python", folder, dirs_exist_ok=True)
    build = dmlref.command.program().parents[1]
    subprocess.run(["cmake", "--install", build, "--component", "wheel", "--prefix", folder, "--strip"], check=True)
    return folder


def run_python(site, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "DMLREF_BUILD_DIR"}
    subprocess.run([sys.executable, *arguments], cwd=site, env=environment | {"PYTHONPATH": str(site)}, check=True)


def test_it_needs_only_the_c_and_cpp_runtimes(site):
    binaries = [*site.glob("dmlref/prefix/bin/*"), *site.glob("dmlref/prefix/lib/dmlref/*")]
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    needed = dict(re.findall(r"(\S+) => (\S+)", listing))
    outside = [name for name, path in needed.items() if not path.startswith(str(site))]
    assert [name for name in outside if not name.startswith(RUNTIMES)] == []
    assert any(name.startswith("dmltbb") for name in needed)


def test_it_has_the_licences(site):
    for name, words in [("tbb", "Apache License"), ("highway", "Apache"), ("fmt", "Permission is hereby granted")]:
        assert any(words in file.read_text() for file in (site / "dmlref" / "licenses" / name).iterdir())
    assert {"json", "cli11", "directx-headers"} <= {folder.name for folder in (site / "dmlref" / "licenses").iterdir()}


def test_it_runs_the_shipped_suite_and_the_example_of_the_readme(site):
    run_python(site, "-m", "dmlref", "check")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    run_python(site, "-c", f"{example}\nassert 'prefix' in dmlref.command.library().parts")


def test_it_works_without_pytorch(site):
    script = """
import sys
sys.modules["torch"] = None
import dmlref, numpy
x = numpy.float32([1, 4])
dmlref.assert_close(numpy.sqrt(x), "ELEMENT_WISE_SQRT", InputTensor=x)
assert len(dmlref.read_suite()) > 100
"""
    run_python(site, "-c", script)
