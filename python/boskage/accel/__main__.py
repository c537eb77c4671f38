"""`python -m boskage.accel script.py`: runs a script, or with `-m` a module, as `python` would."""

import argparse
import os
import runpy
import sys

from boskage.accel import install


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m boskage.accel", description="Runs a program with Boskage in place of XGBoost and LightGBM."
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program", help="a script, followed by its own arguments")
    arguments = sys.argv[1:]
    own_count = 2 if arguments[:1] == ["-m"] else 1
    given = parser.parse_args(arguments[:own_count])
    if not (given.is_module or os.path.exists(given.program)):
        parser.error(f"there is no script {given.program!r}")

    sys.argv = [given.program, *arguments[own_count:]]
    if given.is_module:
        install()
        runpy.run_module(given.program, run_name="__main__", alter_sys=True)
    else:
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = os.path.dirname(os.path.realpath(given.program))
        install()
        runpy.run_path(given.program, run_name="__main__")


if __name__ == "__main__":
    main()
