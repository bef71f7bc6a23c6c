"""stands_alone.py PREFIX LICENCES: fails if a binary needs more than the C and C++ runtimes, or lacks a licence."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

RUNTIMES = re.compile(r"(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+|ld-linux[\w-]*)\.so")
CARRIED = ["cli11", "directx-headers", "fmt", "highway", "json", "tbb"]


def faults(prefix: Path, licences: Path) -> Iterator[str]:
    for binary in [prefix / "bin/dmlref", *prefix.glob("lib/dmlref/*")]:
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        for name, place in re.findall(r"(\S+) => (not found|.*(?= \(0x))", listing):
            if not RUNTIMES.match(name) and not Path(place).resolve().is_relative_to(prefix):
                yield f"{binary.name} needs {name}: {place}"
    for name in CARRIED:
        if not any(b"Copyright" in file.read_bytes() for file in licences.glob(f"{name}/*")):
            yield f"{licences} has no licence of {name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))) or None)
