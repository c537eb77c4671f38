"""Checks that the Rust code keeps its layers: each crate, and each listed module, uses only earlier ones.

import-linter does the same for the Python package, by the contracts in pyproject.toml.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]

# From the bottom up. Names that share a string are one layer, and may not use each other.
CRATES = [
    "runtime",
    "math",
    "collective data",
    "cluster read model",
    "exchange train",
    "cpu gpu",
    "boskage",
    "c cli",
    "python",
]

# The top-level modules of some crates, in the same form.
MODULES = {
    "train": [
        "params",
        "fixed_point",
        "sort",
        "binning",
        "derive",
        "dataset",
        "objective",
        "metric",
        "split",
        "backend",
        "setup",
        "tree",
        "additive linear",
        "boosting",
        "auto",
    ],
    "cpu": [
        "blocks packed",
        "bin_matrix margins",
        "gradients metrics row_partition",
        "linear_leaves sampling validation",
        "block_state",
        "histogram residuals",
        "split_search",
        "backend",
    ],
    "gpu": ["source", "repr", "driver", "device_data", "train predict shap"],
}

# The bindings convert and delegate, so they reach these crates only through `boskage`.
BINDINGS = {"c", "cli", "python"}
HIDDEN_FROM_BINDINGS = {"model", "exchange", "train", "cpu", "gpu"}


def heights(layers: Sequence[str]) -> dict[str, int]:
    return {name: height for height, layer in enumerate(layers) for name in layer.split()}


def workspace_dependencies() -> dict[str, set[str]]:
    """For each crate, the others of the workspace that it depends on, by the names of their folders."""
    command = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    return {
        Path(package["manifest_path"]).parent.name: {
            Path(dependency["path"]).name
            for dependency in package["dependencies"]
            if "path" in dependency and dependency["kind"] != "dev"
        }
        for package in packages
    }


def crate_faults(dependencies: dict[str, set[str]]) -> Iterator[str]:
    height = heights(CRATES)
    for crate, used_crates in dependencies.items():
        if crate not in height:
            yield f"the crate {crate} has no layer"
            continue
        for used in sorted(used_crates & height.keys()):
            if height[used] >= height[crate]:
                yield f"the crate {crate} depends on {used}, which is not below it"
            elif crate in BINDINGS and used in HIDDEN_FROM_BINDINGS:
                yield f"the crate {crate} depends on {used}, but must reach it through boskage"


def first_segments(code: str) -> list[str]:
    """The first name of each path at the start of `code`: `a::b` gives a, and `{a::{b, c}, d}` a and d."""
    if not code.startswith("{"):
        return re.findall(r"^(?:\w+|\*)", code)
    names, depth = [], 0
    for token in re.findall(r"[{}]|(?:::|\bas )?(?:\w+|\*)", code):
        depth += {"{": 1, "}": -1}.get(token, 0)
        if depth == 0:
            break
        if depth == 1 and re.fullmatch(r"\w+|\*", token):
            names.append(token)
    return names


def module_faults(source: Path, layers: Sequence[str]) -> Iterator[str]:
    height = heights(layers)
    for path in sorted(source.rglob("*.rs")):
        module_path = [part for part in path.relative_to(source).with_suffix("").parts if part != "mod"]
        module = module_path[0]
        if module == "lib":
            continue
        if module not in height:
            yield f"{path}: the module {module} has no layer"
            continue
        # A link in a comment may point anywhere.
        code = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
        to_root = "super::" * len(module_path)
        for prefix in re.finditer(rf"\bcrate::|\b{to_root}", code):
            line = code.count("\n", 0, prefix.start()) + 1
            for used in first_segments(code[prefix.end() :]):
                if used in height:
                    if used != module and height[used] >= height[module]:
                        yield f"{path}:{line}: {module} uses {used}, which is not below it"
                elif prefix[0] == "crate::":
                    yield f"{path}:{line}: crate::{used} hides its layer; name the module that defines it"


def package_root_faults(package: Path) -> Iterator[str]:
    """The root of the Python package imports every layer, so an import from it hides a layer too."""
    from_root = re.compile(r"^ *(import boskage(?![.\w])|from boskage import (?!_\w+$))", re.MULTILINE)
    for path in sorted(package.rglob("*.py")):
        if from_root.search(path.read_text(encoding="utf-8")):
            yield f"{path}: an import from boskage hides its layer; name the module that defines it"


def main() -> None:
    faults = list(crate_faults(workspace_dependencies()))
    for crate, layers in MODULES.items():
        faults += module_faults(ROOT / "crates" / crate / "src", layers)
    faults += package_root_faults(ROOT / "python" / "boskage")
    if faults:
        sys.exit("\n".join([*faults, f"The layers are listed in scripts/{Path(__file__).name}."]))


if __name__ == "__main__":
    main()
