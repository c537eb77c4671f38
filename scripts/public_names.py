"""Lists, in `names`, all that a program may depend on: in Python, in Rust and on the command line.

A release may add to the lists, but never take away. With --check it changes nothing, and fails if one is out
of date.
"""

import importlib
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from boskage._sklearn.parameters import NAMES as PARAMETERS

ROOT = Path(__file__).parent.parent
MODULES = ["", ".dask", ".spark", ".xgboost", ".xgboost.callback", ".lightgbm", ".lightgbm.callback"]


def is_ours(item: Any) -> bool:
    return str(getattr(item, "__module__", "")).startswith("boskage")


def arguments(function: Any) -> str:
    """Without their types, and without the parameters of training, which have their own reference."""
    signature = inspect.signature(function)
    is_constructor = set(PARAMETERS) <= set(signature.parameters)
    kept = [
        it.replace(annotation=it.empty)
        for it in signature.parameters.values()
        if not (is_constructor and it.name in PARAMETERS)
    ]
    text = str(signature.replace(parameters=kept, return_annotation=signature.empty))
    return re.sub(r" at 0x\w+", "", text)


def describe(name: str, item: Any) -> Iterator[str]:
    yield name + arguments(item) if inspect.isfunction(item) else name
    if inspect.isclass(item):
        owners = [vars(base) for base in item.__mro__ if is_ours(base)]
        members = {it for owner in owners for it in owner if it[0] != "_" or it == "__init__"}
        for member in sorted(members - set(PARAMETERS) if "spark" in name else members):
            found = inspect.getattr_static(item, member)
            found = getattr(found, "__func__", found)
            if not type(found).__module__.startswith("sklearn"):
                yield from describe(f"{name}.{member}", found)


def python_names() -> Iterator[str]:
    for module in (importlib.import_module(f"boskage{it}") for it in MODULES):
        defined = [
            name for name, it in vars(module).items() if getattr(it, "__module__", 0) == module.__name__
        ]
        for name in sorted(getattr(module, "__all__", defined)):
            if name[0] != "_":
                yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def rust_names() -> Iterator[str]:
    subprocess.run(
        ["cargo", "doc", "--quiet", "--locked", "--no-deps", "-p", "boskage"], cwd=ROOT, check=True
    )
    for page in sorted(ROOT.glob("target/doc/boskage/*.*.html")):
        kind, name, _ = page.name.split(".")
        own = re.split(r'id="(?:deref-methods|\w+-implementations)', page.read_text(encoding="utf-8"))[0]
        yield f"{kind} {name}"
        members = re.findall(r'id="(?:method|variant|structfield|associatedconstant)\.(\w+)"', own)
        yield from (f"    {member}" for member in sorted(members))


def command_names() -> Iterator[str]:
    def listed(pattern: str, *command: str) -> list[str]:
        text = subprocess.check_output([sys.executable, "-m", "boskage", *command, "--help"], text=True)
        return re.findall(pattern, text, re.MULTILINE)

    for command in listed(r"^  (?!help)([a-z]+)  "):
        yield command
        yield from (f"    {flag}" for flag in sorted(listed(r"^ {2,6}((?:-\w, )?--[\w-]+)", command)))


def main() -> None:
    for kind, names in {"python": python_names, "rust": rust_names, "command": command_names}.items():
        path, text = ROOT / f"scripts/names/{kind}.txt", "".join(f"{name}\n" for name in names())
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date; run scripts/public_names.py, and see that no name has gone")


if __name__ == "__main__":
    main()
