"""Libraries that only some calls need, imported when one of those is made."""

import importlib
from typing import Any


def require(module: str, purpose: str) -> Any:
    library = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != library:
            raise
        raise ModuleNotFoundError(f"{purpose} needs {library}; pip install {library}", name=library) from None
