"""bundle.py PREFIX LICENCES NAME=FILE...: makes an installed tree independent of the libraries it was built with.

Each FILE belongs to a dependency, whose licence is copied to LICENCES. A shared library is copied too, under another
name: the process may hold a different release of it, as PyTorch's own oneTBB, and neither must stand in for the other.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path


def debian_licences(file: Path) -> list[Path]:
    if shutil.which("dpkg-query") is None:
        return []
    # With a merged /usr, a package may list its files with or without that folder.
    names = [str(file), str(file).removeprefix("/usr")]
    owners = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True).stdout
    notice = Path("/usr/share/doc", owners.partition(":")[0], "copyright")
    if not owners or not notice.is_file():
        return []
    cited = set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()))
    return [notice, *filter(Path.is_file, map(Path, sorted(cited)))]


def conda_licences(file: Path) -> list[Path]:
    for prefix in file.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_bytes())
            if str(file.relative_to(prefix)) in package.get("files", []):
                return list(Path(package["link"]["source"]).glob("info/licenses/**/*"))
    return []


def other_licences(name: str, file: Path) -> list[Path]:
    """Where Fedora, Arch and SUSE keep them."""
    return [found for prefix in file.parents for found in prefix.glob(f"share/licenses/*{name}*/*")]


def copy_licences(name: str, file: Path, folder: Path) -> None:
    licences = debian_licences(file) or conda_licences(file) or other_licences(name, file)
    if not licences:
        print(f"warning: no licence was found for {file}, so do not pass this package on", file=sys.stderr)
    for licence in filter(Path.is_file, licences):
        (folder / name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(licence, folder / name / licence.name)


def bundle_library(library: Path, prefix: Path) -> None:
    """The new name is as long as the old one, so that nothing in an ELF file has to move."""
    stem = re.escape(library.name.partition(".so")[0].encode())
    needed = re.search(b"\0(" + stem + rb"\.so[.\d]*)\0", (prefix / "lib/dmlref/libdmlref.so").read_bytes())
    if needed is None:
        return
    old, new = needed[1], b"dml" + needed[1].removeprefix(b"lib")
    shutil.copyfile(library, prefix / "lib/dmlref" / new.decode())
    for binary in [*prefix.glob("bin/*"), *prefix.glob("lib/dmlref/*")]:
        binary.write_bytes(binary.read_bytes().replace(b"\0" + old + b"\0", b"\0" + new + b"\0"))


def main() -> None:
    prefix, licences = map(Path, sys.argv[1:3])
    for name, _, path in (argument.partition("=") for argument in sys.argv[3:]):
        file = Path(path).resolve()
        copy_licences(name, file, licences)
        if ".so" in file.suffixes:
            bundle_library(file, prefix)


if __name__ == "__main__":
    main()
