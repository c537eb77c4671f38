"""Settings for the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boskage.xgboost._errors import XGBoostError

__all__ = ["config_context", "get_config", "set_config"]

_settings: dict[str, Any] = {"nthread": 0, "use_cuda_async_pool": False, "use_rmm": False, "verbosity": 1}


def get_config() -> dict[str, Any]:
    """A copy of the settings."""
    return dict(_settings)


def set_config(**new_config: Any) -> None:
    """Sets `verbosity` or `nthread` for boosters that have none of their own. The others have no effect."""
    if unknown := sorted(new_config.keys() - _settings.keys()):
        raise XGBoostError(f"there is no setting {unknown[0]}; there are {', '.join(_settings)}")
    _settings.update({name: value for name, value in new_config.items() if value is not None})


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """As `set_config`, until the block ends."""
    earlier = get_config()
    set_config(**new_config)
    try:
        yield
    finally:
        set_config(**earlier)
