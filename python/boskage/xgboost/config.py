"""Settings for the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boskage.xgboost._errors import XGBoostError

__all__ = ["config_context", "get_config", "set_config"]

_settings: dict[str, Any] = {"nthread": 0, "use_cuda_async_pool": False, "use_rmm": False, "verbosity": 1}


def get_config() -> dict[str, Any]:
    """Returns a copy of the global settings."""
    return dict(_settings)


def set_config(**new_config: Any) -> None:
    """Sets the default `verbosity` or `nthread` of all boosters. The other settings have no effect."""
    if unknown := sorted(new_config.keys() - _settings.keys()):
        raise XGBoostError(f"there is no setting {unknown[0]}; there are {', '.join(_settings)}")
    _settings.update({name: value for name, value in new_config.items() if value is not None})


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """Like `set_config`, but only until the end of the `with` block.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> with xgb.config_context(verbosity=0):
    ...     xgb.get_config()["verbosity"]
    0
    """
    previous = get_config()
    set_config(**new_config)
    try:
        yield
    finally:
        set_config(**previous)
