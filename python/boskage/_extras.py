"""Optional dependencies, which are imported by the calls that need them."""

import importlib
import re
import sys
from typing import Any

# The oldest release of each that works. scripts/check-versions tests these.
OLDEST_VERSIONS = {
    "distributed": (2025, 5),
    "matplotlib": (3, 6),
    "pandas": (1, 5),
    "polars": (1, 3),
    "pyarrow": (16, 0),
    "pyspark": (3, 5),
    "scipy": (1, 10),
    "shap": (0, 45),
    "sklearn": (1, 3),
}


def require(module: str, purpose: str) -> Any:
    """Imports `module`. If it is not installed, the error says that `purpose` needs it."""
    package = module.partition(".")[0]
    try:
        importlib.import_module(package)
        if complaint := too_old(package):
            raise ImportError(complaint)
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # The package is there, but one of its own dependencies is not.
        raise ModuleNotFoundError(f"{purpose} needs {package}; pip install {package}", name=package) from None


def too_old(package: str) -> str | None:
    """What to tell the user, if the `package` has been imported and is older than Boskage supports."""
    version = getattr(sys.modules.get(package), "__version__", "")
    found, oldest = tuple(map(int, re.findall(r"\d+", version)[:2])), OLDEST_VERSIONS.get(package, ())
    if not found or found >= oldest:
        return None
    name = "scikit-learn" if package == "sklearn" else package
    return (
        f"Boskage needs {name} {'.'.join(map(str, oldest))} or later, but {version} is installed; "
        f"pip install --upgrade {name}"
    )
