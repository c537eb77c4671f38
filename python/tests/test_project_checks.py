"""The checks that guard the project's structure fail when they should."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

TESTS = Path(__file__).parent
check_layers = SimpleNamespace(**runpy.run_path(str(TESTS.parents[1] / "scripts" / "check_layers.py")))


def module_faults(folder, path, code):
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_text(code)
    return list(check_layers.module_faults(folder, ["low", "left right", "high"]))


@pytest.mark.parametrize(
    ("path", "code", "fault"),
    [
        ("low.rs", "\nuse crate::high::Thing;", "low.rs:2: low uses high"),
        ("left/mod.rs", "fn f() { crate::right::g() }", "left uses right"),
        ("left/inner.rs", "use crate::{\n    low::{a, b},\n    high::c,\n};", "left uses high"),
        ("left/inner.rs", "use super::super::high;", "left uses high"),
        ("low.rs", "use crate::Thing;", "crate::Thing hides its layer"),
        ("low.rs", "use crate::*;", "hides its layer"),
        ("new.rs", "", "new has no layer"),
    ],
)
def test_a_module_that_breaks_the_layers_is_named(tmp_path, path, code, fault):
    (found,) = module_faults(tmp_path, path, code)
    assert fault in found


def test_a_module_may_use_itself_and_lower_layers_and_link_to_any(tmp_path):
    code = "/// See [`crate::high`].\nuse crate::{left::a, low::{self, high}};\nuse super::high;"
    assert module_faults(tmp_path, "left/inner.rs", code) == []


@pytest.mark.parametrize(
    ("crate", "used", "fault"),
    [("cluster", "train", "not below it"), ("cli", "train", "through boskage"), ("new", "math", "no layer")],
)
def test_a_crate_that_breaks_the_layers_is_named(crate, used, fault):
    (found,) = check_layers.crate_faults({crate: {used, "runtime"}})
    assert crate in found
    assert fault in found


@pytest.mark.parametrize(
    ("code", "faults"),
    [("from boskage import Booster", 1), ("import boskage as bk", 1), ("from boskage import _native", 0)],
)
def test_python_modules_may_not_import_from_the_root_of_the_package(tmp_path, code, faults):
    (tmp_path / "module.py").write_text(code)
    assert len(list(check_layers.package_root_faults(tmp_path))) == faults


def test_only_declared_skips_pass(pytester, monkeypatch):
    shutil.copy(TESTS / "expected_skips.py", pytester.path / "conftest.py")
    pytester.makepyfile(
        test_functions="""
            import pytest

            def test_declared(): pytest.skip("needs two cores")

            def test_undeclared(): pytest.skip("needs a database")

            @pytest.mark.skip(reason="flaky")
            def test_marked(): pass

            @pytest.mark.xfail
            def test_expected_failure(): assert False
        """,
        test_module="import pytest; pytest.importorskip('a_library_that_is_missing')",
    )
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    outcome = pytester.runpytest_subprocess("--continue-on-collection-errors")
    outcome.assert_outcomes(skipped=1, failed=1, errors=2, xfailed=1)
    outcome.stdout.fnmatch_lines(["*needs a database*expected_skips.py*"])
