"""The exception that LightGBM's scripts catch, and where messages and warnings go."""

from collections.abc import Callable
from typing import Any

from boskage import _errors

_log_functions: dict[str, Callable[[str], Any]] = {"info": print, "warning": _errors.warn}


class LightGBMError(_errors.Error, ValueError):
    """A parameter, a table or a model cannot be used as it is."""

    __module__ = "boskage.lightgbm.basic"


class LGBMDeprecationWarning(FutureWarning):
    """Scripts filter this by name. The layer never gives it."""

    __module__ = "boskage.lightgbm.basic"


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Sends messages and warnings to these methods of `logger`, instead of to `print` and `warnings.warn`."""
    info, warning = (getattr(logger, name, None) for name in (info_method_name, warning_method_name))
    if not (callable(info) and callable(warning)):
        raise TypeError(f"the logger needs the methods {info_method_name} and {warning_method_name}")
    _log_functions.update(info=info, warning=warning)


def inform(message: str) -> None:
    _log_functions["info"](message)


def warn(message: str) -> None:
    _log_functions["warning"](message)
