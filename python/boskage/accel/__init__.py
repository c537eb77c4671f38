"""Makes `import xgboost` and `import lightgbm` give Boskage's compatibility layers.

Any one of these switches it on, for the rest of the process and for the processes that it starts:

    python -m boskage.accel script.py
    %load_ext boskage.accel
    import boskage.accel; boskage.accel.install()
"""

import os
import sys
from pathlib import Path

from boskage._errors import Error
from boskage.accel._aliases import LIBRARIES, is_alias

__all__ = ["install"]

# It holds a module named for each library. On the search path, it reaches child processes too.
_STAND_INS = str(Path(__file__).parent / "_stand_ins")


def install() -> None:
    """Switches it on. It is an error if either library has been imported already.

    Examples
    --------
    >>> import boskage.accel
    >>> boskage.accel.install()  # doctest: +SKIP
    >>> import lightgbm  # doctest: +SKIP
    """
    imported = [name for name in LIBRARIES if sys.modules.get(name) and not is_alias(name)]
    if imported:
        raise Error(
            f"{' and '.join(imported)} was imported before boskage.accel was switched on, so it cannot be "
            "replaced; restart Python, and switch on boskage.accel before any other import"
        )
    sys.path[:] = _with_stand_ins_first(sys.path)
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(
        _with_stand_ins_first(inherited.split(os.pathsep) if inherited else [])
    )


def _with_stand_ins_first(folders: list[str]) -> list[str]:
    return [_STAND_INS, *(folder for folder in folders if folder != _STAND_INS)]


def load_ipython_extension(ipython: object) -> None:
    """IPython calls this for `%load_ext boskage.accel`."""
    install()


def dask_setup(worker: object) -> None:
    """Dask calls this for `dask worker --preload boskage.accel`."""
    install()
