"""The code in the README and the manual runs.

A page's blocks run in order, in an empty folder, and share their variables. `docs_examples.py` provides the
data that they assume. An HTML comment on the line before a block changes how the block is treated:

    <!-- not run: the reason -->    The block cannot run in a test, and is skipped.
    <!-- output -->                 The block is the expected output of the block before it.
"""

import io
import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from docs_examples import SETUPS
from markdown_it import MarkdownIt

import boskage as bk

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A newcomer pastes from these pages first, so they must do their own imports.
SELF_CONTAINED_PAGES = {"README.md", "index.md", "raw-tables.md"}
SKIPPED_LANGUAGES = {"c", "proto", "rust", "toml"}
# No other command may run, so that a forgotten "not run" comment cannot start an install or a benchmark.
ALLOWED_COMMANDS = {"awk", "boskage"}


class Block(NamedTuple):
    line: int
    language: str
    code: str
    comment: str


def blocks_of(page):
    """The page's code blocks to run, and its blocks of expected output."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if token.type != "fence" or token.info in SKIPPED_LANGUAGES:
            continue
        comment = previous.content.strip() if previous and previous.type == "html_block" else ""
        if not re.fullmatch(r"<!-- not run: \S.* -->", comment):
            yield Block(token.map[0] + 1, token.info, token.content, comment)


def run_python(page, block, variables):
    # The empty lines make a traceback show the page's own line numbers.
    code = compile("\n" * block.line + block.code, str(page), "exec")
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    return printed.getvalue()


def run_shell(block, place):
    lines = block.code.replace("\\\n", " ").splitlines()
    forbidden = {line.split()[0] for line in lines if line.strip()} - ALLOWED_COMMANDS
    assert not forbidden, (
        f"{place}: cannot run {sorted(forbidden)}; mark the block <!-- not run: the reason -->"
    )
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = ["bash", "-euo", "pipefail", "-c", block.code]
    result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PATH": path})
    assert result.returncode == 0, f"{place}: {result.stderr}"
    return result.stdout


def run_page(page):
    setup = SETUPS[page.name]() if page.name in SETUPS else nullcontext({})
    imports = {} if page.name in SELF_CONTAINED_PAGES else {"bk": bk, "np": np, "pd": pd}
    printed = None
    with setup as assumed:
        variables = {"__name__": "__main__", **imports, **assumed}
        for block in blocks_of(page):
            place = f"{page.name}, line {block.line}"
            if block.comment == "<!-- output -->":
                assert printed == block.code, f"{place}: the block before it prints something else"
            elif block.language == "python":
                printed = run_python(page, block, variables)
            else:
                assert block.language == "sh", f"{place}: cannot run the language {block.language!r}"
                printed = run_shell(block, place)


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks_of(page))], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page):
    run_page(page)
    if page.name == "index.md":
        assert Path("penguins.bsk").read_bytes() == Path("from-python.bsk").read_bytes()


def test_the_tutorial_also_works_with_two_classes():
    path, page = Path("examples/penguins.csv"), ROOT / "docs/index.md"
    pd.read_csv(path).query("species != 'Gentoo'").to_csv(path, index=False)
    variables = {}
    printed = [run_python(page, block, variables) for block in blocks_of(page) if block.language == "python"]
    assert list(variables["reasons"].columns) == ["Chinstrap"]
    assert printed[-1] == "Chinstrap\n"


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("```python\nbk.no_such_name\n```", AttributeError, "no_such_name"),
        ("```sh\nboskage inspect absent.bsk\nboskage --help\n```", AssertionError, "absent.bsk"),
        ("```sh\nboskage --help\ntouch file\n```", AssertionError, "cannot run .'touch'"),
        ("<!-- not run: -->\n```sh\ntouch file\n```", AssertionError, "mark the block"),
        ("```py\npass\n```", AssertionError, "the language 'py'"),
        ("```python\nprint(1)\n```\n<!-- output -->\n```text\n2\n```", AssertionError, "something else"),
    ],
    ids=["python", "command", "unmarked", "no reason", "language", "output"],
)
def test_a_wrong_page_fails(text, error, message):
    page = Path("page.md")
    page.write_text(text)
    with pytest.raises(error, match=message):
        run_page(page)


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text(encoding="utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_api_page_has_every_public_name():
    listed = set(re.findall(r"^::: boskage\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE))
    assert listed == set(bk.__all__)


def test_the_excerpts_on_adding_a_loss_stand_in_their_files():
    """Each is from the file that its step names first. Only white space may differ."""
    page = (ROOT / "docs/adding-a-loss.md").read_text(encoding="utf-8")
    steps = [step for step in re.split(r"^\*\*\d+\. ", page, flags=re.MULTILINE)[1:] if "```rust" in step]
    assert len(steps) == page.count("```rust") == 4
    for step in steps:
        lead, excerpt = re.match(r"(.*?)```rust\n(.*?)```", step, re.DOTALL).groups()
        name = re.search(r"`([\w/]+\.rs)`", lead)[1]
        source = (ROOT / "crates/train/src" / name).read_text(encoding="utf-8")
        assert " ".join(excerpt.split()) in " ".join(source.split()), f"{name} no longer has:\n{excerpt}"
