"""Lists every public name in `scripts/names`: those of Python, of Rust and of the command line.

A release may add to the lists, but never remove from them, so their diff shows any break of compatibility.
With --check it changes nothing, and fails if a list is out of date.
"""

import importlib
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from boskage._sklearn.parameters import NAMES as PARAMETERS

ROOT = Path(__file__).parent.parent
SUBMODULES = [
    *("", ".accel", ".dask", ".mlflow", ".optuna", ".spark"),
    *(
        ".xgboost",
        ".xgboost.callback",
        ".xgboost.collective",
        ".xgboost.dask",
        ".xgboost.interpret",
        ".xgboost.spark",
    ),
    *(".lightgbm", ".lightgbm.callback"),
]


def python_names() -> Iterator[str]:
    for suffix in SUBMODULES:
        module = importlib.import_module(f"boskage{suffix}")
        for name in exported_names(module):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def exported_names(module: ModuleType) -> list[str]:
    """Its `__all__`, or else the public names that it defines itself."""
    defined = [name for name, item in vars(module).items() if module_of(item) == module.__name__]
    return sorted(name for name in getattr(module, "__all__", defined) if not name.startswith("_"))


def module_of(item: Any) -> str:
    return str(getattr(item, "__module__", ""))


def describe(name: str, item: Any) -> Iterator[str]:
    """A line for `item` and, if it is a class, one for each public member that Boskage defines."""
    yield name + signature_text(item) if inspect.isfunction(item) else name
    if not inspect.isclass(item):
        return
    own_bases = [base for base in item.__mro__ if module_of(base).startswith("boskage")]
    members = {member for base in own_bases for member in vars(base)}
    members = {member for member in members if not member.startswith("_") or member == "__init__"}
    if name.startswith("boskage.spark"):
        members -= set(PARAMETERS)
    for member in sorted(members):
        attribute = inspect.getattr_static(item, member)
        attribute = getattr(attribute, "__func__", attribute)  # It may be a class method.
        # scikit-learn adds descriptors such as `set_fit_request` to subclasses.
        if not module_of(type(attribute)).startswith("sklearn"):
            yield from describe(f"{name}.{member}", attribute)


def signature_text(function: Any) -> str:
    """Without annotations, and without the training parameters, which `docs/parameters.md` lists."""
    signature = inspect.signature(function)
    is_estimator_constructor = set(PARAMETERS) <= set(signature.parameters)
    arguments = [
        argument.replace(annotation=argument.empty)
        for argument in signature.parameters.values()
        if not (is_estimator_constructor and argument.name in PARAMETERS)
    ]
    text = str(signature.replace(parameters=arguments, return_annotation=signature.empty))
    return re.sub(r" at 0x\w+", "", text)


def rust_names() -> Iterator[str]:
    """The items on the pages that rustdoc writes for the crate `boskage`."""
    subprocess.run(
        ["cargo", "doc", "--quiet", "--locked", "--no-deps", "-p", "boskage"], cwd=ROOT, check=True
    )
    for page in sorted(ROOT.glob("target/doc/boskage/*.*.html")):
        kind, name, _ = page.name.split(".")
        html = page.read_text(encoding="utf-8")
        before_traits = re.split(r'id="(?:deref-methods|\w+-implementations)', html)[0]
        members = re.findall(r'id="(?:method|variant|structfield|associatedconstant)\.(\w+)"', before_traits)
        yield f"{kind} {name}"
        yield from (f"    {member}" for member in sorted(members))


def command_names() -> Iterator[str]:
    for command in find_in_help(r"^  (?!help)([a-z]+)  "):
        flags = find_in_help(r"^ {2,6}((?:-\w, )?--[\w-]+)", command)
        yield command
        yield from (f"    {flag}" for flag in sorted(flags))


def find_in_help(pattern: str, *command: str) -> list[str]:
    text = subprocess.check_output([sys.executable, "-m", "boskage", *command, "--help"], text=True)
    return re.findall(pattern, text, re.MULTILINE)


def main() -> None:
    for interface, names in {"python": python_names, "rust": rust_names, "command": command_names}.items():
        path = ROOT / f"scripts/names/{interface}.txt"
        text = "".join(f"{name}\n" for name in names())
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date; run scripts/public_names.py, and check that no name has gone")


if __name__ == "__main__":
    main()
