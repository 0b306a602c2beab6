"""The report, in a real browser."""

import shutil

import pytest
from builders import photo
from playwright.sync_api import sync_playwright

from standfirst.data.detections import Detection
from standfirst.data.images import StoredImage
from standfirst.data.store.keys import digest_bytes
from standfirst.report.cards import caption_card, summary_card
from standfirst.report.page import listed
from standfirst.results import Caption, ScoredImage, Summary

MARKUP = "\"'></style><img src=http://127.0.0.1:9/x onerror=alert(1)><script>alert(2)</script>"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


def results():
    content = photo(0, (400, 200))
    source = StoredImage(f"file {MARKUP}", digest_bytes(content), None, content)
    found = [
        Detection("faces", f"name {MARKUP}", [0.25, 0.5, 0.5, 1], 1),
        Detection("ocr", f"sign {MARKUP}", [0, 0, 0.1, 0.1], 1),
    ]
    images = [ScoredImage(source, MARKUP, {"title": score}, found) for score in (2, 1)]
    entities = [{"label": MARKUP, "start": 0, "end": 12}]
    texts = {name: f"{name} {MARKUP}" for name in ("summary", "caption", "title", "text")}
    summary = Summary(
        id="1",
        image=source.name,
        entities=entities,
        top_images=[],
        decided_by="title",
        unsupported=["<img"],
        images=images,
        **texts,
    )
    return summary, Caption(source.name, f"written {MARKUP}", found, source)


def test_markup_shows_as_text_and_nothing_is_loaded(browser, tmp_path):
    summary, caption = results()
    cards = [summary_card(summary, True, [f"remark {MARKUP}"]), caption_card(caption, True)]
    list(listed(cards, tmp_path / "r.html", MARKUP, lambda card, in_full: card))
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url.split(":")[0]))
    page.goto((tmp_path / "r.html").as_uri())
    text = page.text_content("body")
    for field in "summary", "caption", "title", "text", "file", "name", "sign", "remark", "written":
        assert f"{field} {MARKUP}" in text
    assert set(requests) <= {"file", "data"} and page.locator("script, [onerror]").count() == 0
    image, face = (page.locator(name).first.bounding_box() for name in ("img", ".faces"))
    assert (
        face["x"] - image["x"] == pytest.approx(image["width"] / 4, abs=1) and image["width"] > 200
    )
    assert face["height"] == pytest.approx(image["height"] / 2, abs=1)


def test_a_long_report_has_every_result_and_shows_the_first(browser, tmp_path):
    list(listed([results()[0]] * 450, tmp_path / "r.html", "Many", summary_card))
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("article").count() == 450 and page.locator("article:visible").count() == 200
    page.get_by_text("401 to 450").click()
    assert page.locator("article:visible").count() == 250
