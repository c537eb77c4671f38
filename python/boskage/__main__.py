"""The `boskage` command, as the wheel installs it."""

import signal
import sys

from boskage import _native


def main() -> int:
    # Python's handler for Ctrl-C would run only after the command has returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command_line(["boskage", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
