"""Optional dependencies, which are imported by the calls that need them."""

import importlib
from typing import Any


def require(module: str, purpose: str) -> Any:
    """Imports `module`. If it is not installed, the error says that `purpose` needs it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # The package is there, but one of its own dependencies is not.
        raise ModuleNotFoundError(f"{purpose} needs {package}; pip install {package}", name=package) from None
