"""The `dmlref` command of an installed wheel."""

import os
import signal
import sys

from . import command


def main() -> None:
    # Python ignores these two, and a program that replaces it would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(command.program(), ["dmlref", *sys.argv[1:]])


if __name__ == "__main__":
    main()
