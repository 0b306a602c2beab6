import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from builders import ARTICLES, photo

from standfirst.data.corpora import scan
from standfirst.data.errors import BadInput
from standfirst.data.settings.corpus import Columns

TEXT = ARTICLES[0]["text"]
PAGE = f"""<html><head><title>Café life | The Paper</title></head><body>
<nav><h1>The Paper</h1><img src="logo.jpg"></nav>
<article><h1>Café life</h1><ul><li>The first point is made here</li></ul>
<figure><img src="my%20page_files/a.jpg?w=9" alt="Alt"><figcaption>A caption</figcaption></figure>
<div><p>{TEXT}</p><img src="logo.jpg" width="16">%s<p>{ARTICLES[1]["text"]}</p></div></article></body></html>"""


@pytest.fixture
def site(cli):
    for name in "site/my page_files/a.jpg", "site/logo.jpg", "secret.jpg":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(photo(len(name)))
    Path("site/my page_files/frame.html").write_text("<html><body><p>An advert</p></body></html>")
    return Path("site")


def page(extra=""):
    return PAGE.replace("%s<p>", f"{extra}<p>")


@pytest.mark.parametrize(
    "content",
    [
        page().encode(),
        page().replace("\n", "\r\n").encode("utf-8-sig"),
        page().replace("<head>", '<head><meta charset="windows-1252">').encode("cp1252"),
    ],
)
def test_a_saved_page_gives_its_article(ingest, site, content):
    (site / "my page.html").write_bytes(content)
    (row,) = ingest(site)
    assert (row["id"], row["title"], row["summary"]) == (
        "my page.html",
        "Café life",
        "The first point is made here",
    )
    assert row["text"] == f"{TEXT}\n\n{ARTICLES[1]['text']}"
    assert (row["images"], row["captions"]) == (["my%20page_files/a.jpg?w=9"], ["A caption"])


def test_a_page_cannot_reach_outside_the_corpus(ingest, site):
    secret = Path("secret.jpg").resolve()
    (site / "link.jpg").symlink_to(secret)
    links = [
        "../secret.jpg",
        "%2e%2e/secret.jpg",
        "..\\secret.jpg",
        "link.jpg",
        str(secret),
        secret.as_uri(),
        "//example.org/a.jpg",
    ]
    (site / "p.html").write_text(page("".join(f'<img src="{link}">' for link in links)))
    (site / "p.md").write_text(
        "Text. " + "".join(f"![]({link})" for link in links[:2] + links[3:5])
    )
    html, markdown = ingest(site)
    assert [image["image"] for image in html["missing_images"]] == links
    assert (len(html["images"]), markdown["images"], len(markdown["missing_images"])) == (1, [], 3)


def test_a_pages_changed_image_is_noticed(cli, site):
    (site / "p.html").write_text(page())
    assert cli("run", "ingest", "--corpus", site).status == 0
    (site / "my page_files/a.jpg").write_bytes(photo(99))
    assert cli("run", "ingest", "--json").json["ingest"]["computed"] == 1


@pytest.mark.parametrize(
    "front",
    [
        "---\r\nTitle: A post\r\nexcerpt: In *short*.\r\nimage: /logo.jpg\r\n---\r\n",
        '+++\ntitle = "A post"\nsummary = "In short."\nimage = "../logo.jpg"\n+++\n',
    ],
)
def test_markdown_gives_prose_and_images(ingest, site, front):
    (site / "posts").mkdir()
    body = '## Part\n\nA [wrapped](http://x.org)\nline.\n\n```\ncode\n```\n\n![Alt](<../my page_files/a.jpg>)\n<img src="{{ site.baseurl }}/logo.jpg">'
    (site / "posts/p.md").write_bytes((front + body).encode("utf-8-sig"))
    (row,) = ingest(site)
    assert (row["title"], row["summary"], row["text"]) == (
        "A post",
        "In short.",
        "Part\n\nA wrapped line.",
    )
    assert (row["images"], row["gold_images"]) == (
        ["../my page_files/a.jpg", "/logo.jpg"],
        ["/logo.jpg"],
    )


def test_text_files_take_the_images_named_after_them(ingest, site):
    (site / "story.txt").write_text("A story.")
    (site / "README.md").write_text("About this folder.")
    for name in "story_10.jpg", "story_2.png":
        (site / name).write_bytes(photo(1))
    assert [(row["id"], row["images"]) for row in ingest(site)] == [
        ("story.txt", ["story_2.png", "story_10.jpg"])
    ]


def test_a_folder_of_images_is_a_corpus(ingest, site):
    assert [(row["id"], row["images"]) for row in ingest(site)] == [("logo.jpg", ["logo.jpg"])]


def test_real_pages_give_their_text(ingest, test_data):
    expected = json.loads((test_data / "pages/expected.json").read_text())
    scores = []
    for row in ingest(test_data / "pages"):
        if wanted := expected.get(row["id"].partition(".")[0]):
            ours, theirs = (
                Counter(re.findall(r"\w+", text)) for text in (row["text"], wanted["articleBody"])
            )
            scores.append(2 * (ours & theirs).total() / (ours.total() + theirs.total()))
    assert len(scores) == len(expected) and sum(scores) / len(scores) >= 0.974


def test_the_daily_mail_page_gives_its_highlights_and_captions(ingest, test_data):
    Path("mail.html").write_bytes(
        gzip.decompress((test_data / "pages/dailymail.html.gz").read_bytes())
    )
    (row,) = ingest("mail.html")
    expected = json.loads((test_data / "pages/dailymail.expected.json").read_text())["V1"]
    highlights = row["summary"].splitlines()
    assert len(highlights) == 3 and highlights[1] not in row["text"]
    captions = {image["caption"] for image in row["missing_images"]}
    assert captions >= {" ".join(image["caption"].split()) for image in expected["images"]} > set()


PARAGRAPHS = [
    f"Paragraph {word} tells of the harbour board, which opened a second berth after years of work."
    for word in "one two three four five six".split()
]


def story(start=0, end=6):
    return "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS[start:end])


def saved(site, body, head=""):
    (site / "p.html").write_text(
        f"<html><head><title>A berth</title>{head}</head><body><nav><a href='/'>Home</a></nav>"
        f"{body}<footer><p>The Courier, all rights reserved by its owners.</p></footer></body></html>"
    )
    return site


@pytest.mark.parametrize(
    "body",
    [
        f'<article><h1>A berth</h1><div class="article-body"><div class="teaser-content">{story(0, 2)}</div><div class="rest">{story(2)}</div></div></article>',
        f'<main><h1>A berth</h1><div><div class="article-body">{story(0, 3)}</div></div><div class="ad">Advertisement</div><div><div class="article-body">{story(3)}</div></div></main>',
    ],
)
def test_a_body_in_several_blocks_is_read_whole(ingest, site, body):
    assert ingest(saved(site, body))[0]["text"].split("\n\n") == PARAGRAPHS


@pytest.mark.parametrize(
    "image",
    [
        '<img src="dot.gif" data-src="logo.jpg" width="1">',
        '<img src="data:image/gif;base64,R0lG" data-lazy-src="logo.jpg"><noscript><img src="logo.jpg"></noscript>',
        '<img srcset="gone-300.jpg 300w, logo.jpg 900w">',
        '<picture><source srcset="logo.jpg 2x"><img src="dot.gif"></picture>',
        '<img src="logo.jpg" data-src="https://example.org/full.jpg">',
    ],
)
@pytest.mark.parametrize("above", [False, True])
def test_the_real_photo_is_taken_and_no_spacer_or_avatar(ingest, site, image, above):
    (site / "dot.gif").write_bytes(photo(0, (1, 1), "GIF"))
    figure = f"<figure>{image}<figcaption>Printed</figcaption></figure>"
    junk = '<img src="dot.gif"><span class="avatar"><img src="my%20page_files/a.jpg"></span>'
    head, text = (figure, junk) if above else (junk, figure)
    (row,) = ingest(
        saved(site, f"<main><div><h1>A berth</h1>{head}</div><div>{text}{story()}</div></main>")
    )
    assert (row["images"], row["captions"], row["missing_images"]) == (
        ["logo.jpg"],
        ["Printed"],
        [],
    )


DESCRIPTION = "Two boats can now load at once, and the queue is shorter."


@pytest.mark.parametrize(
    ("standfirst", "description", "summary"),
    [
        (f'<p class="intro">{DESCRIPTION}</p>', DESCRIPTION, DESCRIPTION),
        ("", DESCRIPTION, DESCRIPTION),
        ("", PARAGRAPHS[0], ""),
        ("", PARAGRAPHS[0][:60] + "…", ""),
    ],
)
def test_a_pages_reference_summary_is_never_in_its_text(
    ingest, site, standfirst, description, summary
):
    head = f'<meta name="Description" content="{description}">'
    (row,) = ingest(saved(site, f"<article><h1>A berth</h1>{standfirst}{story()}</article>", head))
    assert (row["summary"], row["text"].split("\n\n")) == (summary, PARAGRAPHS)


def test_a_page_past_the_limit_is_refused_before_its_text_is_looked_for(site):
    (entry,) = scan(str(saved(site, story() * 2000)), Columns())
    with pytest.raises(BadInput, match="limit of 1,000,000 characters"):
        entry.read()
