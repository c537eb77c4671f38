"""A pytest plugin that fails every skip which is not declared here.

A test that skips itself for want of a library, or because the GPU is broken, would otherwise pass unnoticed.
"""

import os
import re
import shutil
import sys

import pytest

HAS_NVIDIA_DRIVER = shutil.which("nvidia-smi") is not None

# A pattern for the reason that a test gives, and whether this machine may skip for that reason.
EXPECTED_SKIPS = {
    "needs a GPU": not HAS_NVIDIA_DRIVER,
    "needs a machine without a GPU": HAS_NVIDIA_DRIVER,
    # They need a GPU, so they are not in the test group.
    "could not import '(cupy|torch)'": True,
    # pip installs older releases of these libraries on older Pythons.
    "needs XGBoost": sys.version_info < (3, 12),
    "needs pandas 3": sys.version_info < (3, 11),
    # One of scikit-learn's estimator checks runs only with this variable, which changes SciPy everywhere.
    "SCIPY_ARRAY_API is not set": True,
    # scripts/test cannot install Java. CI must have it.
    "Spark needs Java": "CI" not in os.environ,
    "needs scripts/check-exports": "BOSKAGE_TEST_CLANG" not in os.environ,
    "needs Linux": sys.platform != "linux",
    "needs Unix": os.name != "posix",
    "needs two cores": True,
    # Only the drawing itself needs the program. The graph's source is tested without it.
    "needs Graphviz": True,
}


def fail_undeclared_skip(report):
    if not report.skipped or hasattr(report, "wasxfail"):
        return report
    path, line, reason = report.longrepr
    if not any(is_expected and re.search(pattern, reason) for pattern, is_expected in EXPECTED_SKIPS.items()):
        report.outcome = "failed"
        advice = "Install or repair what the test needs, or declare the skip in expected_skips.py."
        report.longrepr = f"{path}:{line}: {reason}. {advice}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_undeclared_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_undeclared_skip((yield))
