"""The `dmlref` command of an installed wheel."""

import os
import signal
import sys

from . import command
from .errors import Error


def main() -> None:
    if sys.argv[1:2] == ["onnx"]:
        try:
            from .onnx.__main__ import main as run_onnx
        except Error as error:
            print(f"dmlref: {error}", file=sys.stderr)
            sys.exit(2)
        sys.exit(run_onnx(sys.argv[2:]))
    # Python ignores these two, and a program that replaces it would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(command.program(), ["dmlref", *sys.argv[1:]])


if __name__ == "__main__":
    main()
