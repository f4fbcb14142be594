import html
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

from briskfit.auto import TrainOptions, cluster, train
from briskfit.report import cluster_page, model_page, save_page
from briskfit.report._words import percent
from briskfit.tables import load_table

MARKUP, TARGET = "<i>$x^$&amp;", "类别</h1><i>"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    cm = rng.integers(140, 200, 200)
    tall = cm + rng.normal(0, 6, 200) > 170
    columns = {
        "<i>身高": cm,
        '"><i>' + "long" * 30: rng.choice(["{{ 7 * 7 }}", "</td><i>"], 200),
        TARGET: np.where(tall, "高" + MARKUP, MARKUP),
    }
    return load_table(io.StringIO(pl.DataFrame(columns).write_csv()))


@pytest.fixture(scope="module")
def pages(table):
    return {
        "classes": model_page(
            train(table, TrainOptions("last", positive="高" + MARKUP)), "</title><i>"
        ),
        "numbers": model_page(train(table, TrainOptions("first"))),
        "clusters": cluster_page(cluster(table), table),
    }


def test_a_page_has_every_part(pages):
    page = pages["classes"]
    assert re.search(r"<h1>The model gets .* right for \d\d\.\d% of 50 rows", page)
    assert len(re.findall("<h2>", page)) >= 7
    pictures = {name: re.findall(r'aria-label="(.*?)"', page) for name, page in pages.items()}
    assert pictures == {
        "classes": ["ROC", "Precision and recall", "Calibration", "Learning curve"],
        "numbers": ["Errors", "Residuals", "Learning curve"],
        "clusters": ["Map", "Silhouette", "Elbow"],
    }


def test_a_page_stands_alone_and_text_stays_text(pages):
    for page in pages.values():
        assert "<i>" not in page
        assert "{{ 7 * 7 }}" in page
        ids = re.findall(r' id="([^"]*)"', page)
        assert len(ids) == len(set(ids))
        assert set(re.findall(r'(?:href="|src="|url\()([^")]*)', page)) <= {f"#{n}" for n in ids}
    assert f">高{html.escape(MARKUP)} (AUC" in pages["classes"]


def test_only_our_own_unchanged_page_is_replaced(tmp_path):
    path = tmp_path / "a.html"
    assert save_page("one", path) == save_page("two", path) == path
    path.write_text(edited := path.read_text().replace("two", "my notes"))
    (tmp_path / "a-2.html").write_text("")
    assert save_page("three", path) == save_page("four", path) == tmp_path / "a-3.html"
    assert (path.read_text(), (tmp_path / "a-2.html").read_text()) == (edited, "")


def test_only_a_perfect_share_reads_as_perfect():
    assert [percent(each) for each in (1, 0.99996, 0.5)] == ["100.0%", "99.9960%", "50.0%"]


MEASURE = """<body><script>
const pages = () => [...document.querySelectorAll("iframe")]
onload = () => document.body.textContent = JSON.stringify(pages().map(
  ({contentDocument: page}) => ({
    spill: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    markup: page.querySelectorAll("i").length,
    pictures: [...page.querySelectorAll("svg")].map(each => each.getBoundingClientRect().height),
    lettering: [...page.querySelectorAll("svg text")].map(each => each.getBBox().width),
  })))
</script>"""


def test_in_a_browser_wide_and_narrow(pages, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    frames = [
        f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for page in pages.values()
        for width in (360, 1200)
    ]
    (host := tmp_path / "host.html").write_text(MEASURE + "".join(frames), encoding="utf-8-sig")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, host.as_uri()], capture_output=True, check=True, timeout=300)
    measured = json.loads(re.search(rb"<body>(\[.*\])", done.stdout)[1])
    assert len(measured) == len(frames)
    for page in measured:
        assert (page["spill"], page["markup"]) == (0, 0)
        assert min(page["pictures"]) > 200
        assert min(page["lettering"]) > 0
