import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import diagnostics
from diagnostics import leaderboard, write_report
from diagnostics.report.findings import examine
from irt_models import simulate

SCRIPT = "<script>document.title='ran'</script>"
# Opens the report in a frame, and writes down what the browser made of it.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre>
<iframe style="width: 400px"></iframe><script>
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument, root = page.documentElement;
  document.getElementById("seen").textContent = JSON.stringify({
    title: page.title,
    scripts: page.scripts.length,
    widths: [...page.images].map(image => image.naturalWidth),
    names: [...page.querySelectorAll("tbody th")].map(cell => cell.textContent),
    opening: page.body.innerText.slice(0, 200),
    overflow: root.scrollWidth - root.clientWidth,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
  });
};
frame.srcdoc = REPORT;
</script>"""


@pytest.fixture(scope="module")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    reason = "Chromium is not on PATH"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="module")
def report(fits, tmp_path_factory):
    return write_report(
        fits["draws"],
        tmp_path_factory.mktemp("report") / "report.html",
        title=f"Of {SCRIPT}",
        weights=pd.Series({SCRIPT: 0.4, "$x^$": 0.6}),
        pruning={"accuracy": [0.7, 0.8], "baseline": 0.75, "size": 2},
        tables={SCRIPT: pd.DataFrame({SCRIPT: [SCRIPT]}, index=[SCRIPT])},
        notes=[SCRIPT],
    )


def open_in(chromium, page, profile):
    """The page's DOM once it has loaded."""
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={profile}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, "--dump-dom", page.as_uri()]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=120, check=True
    ).stdout


def test_chromium_shows_every_plot_and_runs_no_name(chromium, report, tmp_path):
    assert f"<title>Of {html.escape(SCRIPT, quote=False)}</title>" in open_in(
        chromium, report, tmp_path / "first"
    )
    source = json.dumps(report.read_text("utf-8")).replace("<", r"\u003c")
    probe = tmp_path / "probe.html"
    probe.write_text(PROBE.replace("REPORT", source), "utf-8")
    dom = open_in(chromium, probe, tmp_path / "second")
    seen = json.loads(html.unescape(re.search('id="seen">(.*?)</pre>', dom)[1]))
    assert (seen["title"], seen["scripts"], seen["fetched"]) == (f"Of {SCRIPT}", 0, 0)
    assert len(seen["widths"]) == 10 and min(seen["widths"]) > 300
    assert {SCRIPT, "$x^$"} <= set(seen["names"])
    assert "Convergence check FAILED" in seen["opening"]
    assert seen["overflow"] == 0  # it fits a phone


def test_the_page_is_self_contained_and_its_plots_keep_names_as_text(report):
    page = report.read_text("utf-8")
    assert "<script" not in page
    assert all(
        link.startswith(("data:", "#"))
        for link in re.findall('(?:src|href)="(.*?)"', page)
    )
    plots = [base64.b64decode(data) for data in re.findall('base64,(.*?)"', page)]
    texts = {text for plot in plots for text in ElementTree.fromstring(plot).itertext()}
    assert {SCRIPT, "$x^$"} <= texts


def test_the_opening_states_the_facts(report, fits, awkward):
    opening = html.unescape(report.read_text("utf-8").split("<nav>")[0])
    assert f"24 respondents and 12 items: {awkward.count().sum()} responses" in opening
    assert f"“{leaderboard(fits['draws']).index[0]}” ranks first" in opening
    assert "1 solved by nobody; 1 solved by everybody" in opening
    assert "every figure below may be wrong" in opening


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("em", "cannot say whether the lead is real"),
        ("no item draws", "need draws of the item"),
    ],
)
def test_what_a_fit_cannot_support_is_left_out_with_the_reason(
    fits, kind, words, tmp_path
):
    figures = plt.get_fignums()
    assert words in write_report(fits[kind], tmp_path / "r.html").read_text("utf-8")
    assert plt.get_fignums() == figures


@pytest.mark.parametrize(
    ("responses", "variant", "options"),
    [
        (np.ones((1, 1)), "3pl", {"chains": 1, "draws": 2}),
        (simulate("beta", 5, 3, seed=0).responses.round(1), "beta", {}),
    ],
)
def test_the_smallest_fits_get_a_report(
    quick_fit, responses, variant, options, tmp_path
):
    result = quick_fit(responses, variant, **options)
    page = write_report(result, tmp_path / "r.html").read_text("utf-8")
    assert f"The {variant} model" in page and ">nan<" not in page


def test_an_existing_file_is_kept_unless_forced(fits, tmp_path):
    path = tmp_path / "r.html"
    path.write_text("old")
    with pytest.raises(FileExistsError, match="force"):
        write_report(fits["em"], path)
    with pytest.raises(ValueError, match="weight"):
        write_report(fits["em"], path, force=True, weights=[-1])
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    write_report(fits["em"], path, force=True)
    assert path.read_text("utf-8").startswith("<!DOCTYPE html>")


def test_the_one_pass_finds_what_the_separate_checks_find(fits):
    result = fits["draws"]
    found = examine(result)
    assert found.items.equals(diagnostics.item_table(result)[found.items.columns])
    assert found.respondent_fit.equals(diagnostics.respondent_fit(result))
    check = diagnostics.posterior_predictive_check(result)
    assert found.check.summary.equals(check.summary)
    assert found.check.pairs.equals(check.pairs)
