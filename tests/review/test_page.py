"""The page, in a real browser."""

import shutil
from pathlib import Path

import pytest

from yolo_labelgen import convert
from yolo_labelgen.cli.views import Request, show_dataset
from yolo_labelgen.review import page as page_module

from helpers import labelled, lay_out, run

HOSTILE = "<img src=x onerror=alert(1)></script>{{js}}"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def dataset():
    labelled(10, "set/train")
    labelled(3, "set/val", row="1 .5 .5 .2 .2", stem="猫&")
    lay_out({"val/edge.jpg": None, "val/edge.txt": "0 .25 .5 .1 .3\n0 .99 .5 .1 .3"})
    convert("set", "out", classes=["cat", HOSTILE])


@pytest.fixture
def open_page():
    """Open page.html. Any console error, dialog or request fails the test."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    complaints = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def open_at(width=1200):
            page, address = (
                browser.new_page(viewport={"width": width, "height": 800}),
                Path("page.html").absolute().as_uri(),
            )
            for event in ("console", "pageerror", "dialog"):
                page.on(event, complaints.append)
            page.on(
                "request", lambda r: r.url.startswith(("data:", address)) or complaints.append(r)
            )
            page.goto(address)
            return page

        yield open_at
        browser.close()
    assert complaints == []


def test_filters_crops_and_the_large_view(dataset, open_page):
    run("show", "out", "--html", "page.html")
    page = open_page()
    cards = page.locator(".card")
    assert (cards.count(), page.locator("#plots figure").count()) == (14, 4)
    assert "all 14 samples" in page.inner_text("#held")
    page.select_option("#class", label=f"{HOSTILE} (3)")
    assert cards.count() == 3
    page.select_option("#view", "crops")
    assert (page.locator(".crop").count(), HOSTILE in page.inner_text("#crops")) == (3, True)
    for name, value in {"view": "gallery", "class": "", "split": "val"}.items():
        page.select_option(f"#{name}", value)
    assert cards.count() == 4

    cards.first.focus()
    page.keyboard.press("Enter")
    assert "clipped: box 0.99" in page.inner_text("#large-problems")
    assert "val/edge.txt:2" in page.inner_text("#large-problems")
    assert page.locator("#large .box").count() == 1
    page.keyboard.press("b")
    page.keyboard.press("g")
    assert (page.locator("#large .box").count(), page.locator("#large .grid").count()) == (0, 1)
    page.keyboard.press("ArrowRight")
    assert "猫&0.jpg" in page.inner_text("#large-title")
    assert HOSTILE in page.inner_text("#large-boxes")
    page.keyboard.press("Escape")
    page.select_option("#problem", "clipped")
    assert (cards.count(), page.is_visible("#large")) == (1, False)
    assert page.locator('img[src="x"]').count() == 0


def test_a_phone_and_a_page_that_cannot_hold_all(dataset, open_page, monkeypatch):
    monkeypatch.setattr(page_module, "PAGE_SAMPLES", 4)
    show_dataset("out", Request(html="page.html"))
    page = open_page(360)
    assert "holds 4 samples of 14, and left out 10" in page.inner_text("#held")
    assert "edge.jpg" in page.inner_text("#gallery")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(".card").last.click()
    assert page.locator("#large-picture").bounding_box()["width"] > 300
