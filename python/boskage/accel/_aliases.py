"""Gives each module of a compatibility layer a second name, which is that of the library's module."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each library, the modules that other packages expect its classes to come from.
LIBRARIES = {"xgboost": ("core", "sklearn"), "lightgbm": ("basic", "sklearn")}


def is_alias(name: str) -> bool:
    return sys.modules.get(name) is sys.modules.get(f"boskage.{name}")


def alias(library: str) -> None:
    """Puts the layer in `sys.modules` under the name of the `library`. Its stand-in calls this."""
    # Only now is a layer needed, and it takes a while to import.
    from boskage._compat.identity import Renamable, rename

    sys.modules[library] = importlib.import_module(f"boskage.{library}")
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    for submodule in LIBRARIES[library]:
        module = importlib.import_module(f"{library}.{submodule}")
        for exported in (getattr(module, name) for name in module.__all__):
            if isinstance(exported, Renamable):
                rename(exported, f"{library}.{submodule}")


class _SubmoduleFinder(MetaPathFinder, Loader):
    """Without it, `xgboost.core` would be a second copy of `boskage.xgboost.core`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        library, _, submodule = name.partition(".")
        is_ours = library in LIBRARIES and submodule and is_alias(library)
        return ModuleSpec(name, self) if is_ours and importlib.util.find_spec(f"boskage.{name}") else None

    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever is in `sys.modules` once the module has run.
        sys.modules[module.__name__] = importlib.import_module(f"boskage.{module.__name__}")


_FINDER = _SubmoduleFinder()
