"""Opens reports in Chromium. scripts/check-report runs this, and keeps the screenshots."""

import base64
import os
import shutil
from pathlib import Path

import pytest
from reviewed_models import HOSTILE, TASKS, fitted
from selenium import webdriver

import boskage as bk

WIDTHS = {"laptop": 1366, "phone": 375}
# The boxes that reach beyond the window, and the labels that their charts cut off.
OVERFLOWING = """
const isBeyond = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
const frame = node => (node.closest("svg") ?? document.documentElement).getBoundingClientRect();
return [...document.querySelectorAll("body *")]
    .filter(node => node.getClientRects().length && node.textContent.trim())
    .filter(node => isBeyond(node.getBoundingClientRect(), frame(node)))
    .map(node => node.textContent.trim());
"""
COLLIDING_LABELS = """
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 3 && b.top < a.bottom - 3;
const labels = [...document.querySelectorAll("svg text")].filter(label => label.textContent.trim());
const boxes = labels.map(label => label.getBoundingClientRect());
return labels
    .filter((_, at) => boxes.slice(0, at).some(box => meet(box, boxes[at])))
    .map(label => label.textContent.trim());
"""
SMALLEST_LABEL = """
const labels = [...document.querySelectorAll("svg text")].filter(label => label.textContent.trim());
return Math.min(...labels.map(label => parseFloat(getComputedStyle(label).fontSize) *
Math.hypot(label.getScreenCTM().a, label.getScreenCTM().b)));
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-background-networking", "disable-component-update", "hide-scrollbars"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def resize(browser, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("screen", WIDTHS)
def test_a_report_fits_the_screen_and_loads_and_runs_nothing(browser, rng, tmp_path, task, screen):
    model, arguments = fitted(rng, task)
    bk.report(model, **arguments, path=tmp_path / "report.html")
    resize(browser, WIDTHS[screen], 800)
    browser.get((tmp_path / "report.html").as_uri())
    pictures = Path(os.environ.get("SCREENSHOTS", tmp_path))
    resize(browser, WIDTHS[screen], browser.execute_script("return document.documentElement.scrollHeight"))
    browser.save_screenshot(pictures / f"{task}-{screen}.png")
    (pictures / f"{task}.pdf").write_bytes(base64.b64decode(browser.print_page()))

    assert browser.execute_script("return document.documentElement.scrollWidth") == WIDTHS[screen]
    assert browser.execute_script(OVERFLOWING) == []
    assert browser.execute_script(COLLIDING_LABELS) == []
    assert browser.execute_script(SMALLEST_LABEL) >= 9
    assert len(browser.find_elements("tag name", "svg")) >= 5
    assert browser.title == "Model report"
    assert HOSTILE in browser.find_element("id", "importance").text
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_a_notebook_shows_it_without_taking_its_styles(browser, rng, tmp_path):
    model, arguments = fitted(rng, "binary")
    cell = bk.report(model, **arguments)._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8><body style='margin: 0'>{cell}", "utf-8")
    resize(browser, WIDTHS["laptop"], 800)
    browser.get((tmp_path / "notebook.html").as_uri())
    assert browser.find_element("tag name", "body").size["width"] == WIDTHS["laptop"]
    browser.switch_to.frame(0)
    assert browser.find_element("tag name", "h1").text == "Model report"
