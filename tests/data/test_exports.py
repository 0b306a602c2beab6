"""What content management systems export, feeds, and JSON in its many shapes."""

import json
import zipfile
from pathlib import Path

import pytest
from builders import photo

UPLOADS = "https://example.org/wp-content/uploads/2024/03"
LOCAL = "backup/uploads/2024/03"
HTML = f"""<p>It&#8217;s open.</p><script>track()</script>
<figure><img src="{UPLOADS}/a-1024x683.jpg" alt="Alt"><figcaption>Printed</figcaption></figure>
<p>Boats <em>load</em>.</p>"""
CLASSIC = f"""It&#8217;s open.

[caption id="attachment_2" width="300"]<img src="{UPLOADS}/a-300x200.jpg?w=3" /> Printed[/caption]

Boats <em>load</em>. [embed]https://example.org/film[/embed]"""


def wxr(*items, prologue=""):
    return f"""\n<?xml version="1.0" encoding="UTF-8"?>{prologue}
<rss xmlns:excerpt="http://wordpress.org/export/1.2/excerpt/" xmlns:wp="http://wordpress.org/export/1.2/"
 xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel>{"".join(items)}</channel></rss>"""


def item(content, status="publish", thumbnail=2):
    return f"""<item><title>Quay &amp; berth</title><wp:post_id>1</wp:post_id><wp:post_type>post</wp:post_type>
<content:encoded><![CDATA[{content}\x0b]]></content:encoded><excerpt:encoded>Two boats.</excerpt:encoded>
<wp:status>{status}</wp:status><wp:postmeta><wp:meta_key>_thumbnail_id</wp:meta_key>
<wp:meta_value>{thumbnail}</wp:meta_value></wp:postmeta></item>"""


ATTACHMENT = f"""<item><wp:post_id>2</wp:post_id><wp:post_type>attachment</wp:post_type>
<wp:attachment_url>{UPLOADS}/a-scaled.jpg</wp:attachment_url></item>"""
REST = {
    "id": 1,
    "guid": {"rendered": "https://example.org/?p=1"},
    "title": {"rendered": "Quay &#038; berth"},
    "content": {"rendered": HTML, "protected": False},
    "excerpt": {"rendered": "<p>Two boats.</p>\n"},
    "featured_media": 2,
}
MEDIA = {"id": 2, "type": "attachment", "source_url": f"{UPLOADS}/a.jpg"}
GHOST = {
    "id": "1",
    "title": "Quay & berth",
    "custom_excerpt": "Two boats.",
    "feature_image": "__GHOST_URL__/content/images/size/w600/2024/03/a.jpg",
}
LEXICAL = [
    {"type": "paragraph", "children": [{"text": "It’s open."}]},
    {"type": "image", "src": f"{UPLOADS}/a.jpg", "caption": "Printed"},
    {"type": "paragraph", "children": [{"text": "Boats "}, {"type": "link", "children": [{"text": "load"}]}, {"text": "."}]},
]  # fmt: skip
MOBILEDOC = {
    "cards": [["image", LEXICAL[1]]],
    "sections": [[1, "p", [[0, [], 0, "It’s open."]]], [10, 0], [3, "ul", [[[0, [], 0, "Boats load."]]]]],
}  # fmt: skip


def ghost(**content):
    data = {"posts": [GHOST | content], "tags": [{"name": "News", "description": "All the news."}]}
    return json.dumps({"db": [{"meta": {}, "data": data}]})


EXPORTS = {
    "blocks.xml": wxr(item(HTML), item("Gone.", "trash"), ATTACHMENT),
    "classic.xml": wxr(ATTACHMENT, item(CLASSIC)),
    "embedded.json": json.dumps([REST | {"_embedded": {"wp:featuredmedia": [MEDIA]}}]),
    "with-media.json": json.dumps([[REST], [MEDIA]]),
    "ghost.json": ghost(html=HTML, plaintext="Other."),
    "lexical.json": ghost(html=None, lexical=json.dumps({"root": {"children": LEXICAL}})),
    "mobiledoc.json": ghost(mobiledoc=json.dumps(MOBILEDOC)),
    "feed.rss": f"""<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel>
<item><guid>1</guid><title>Quay &amp; berth</title><description>Two boats.</description>
<enclosure url="{UPLOADS}/a.jpg" type="image/jpeg"/><content:encoded><![CDATA[{HTML}]]></content:encoded>
</item></channel></rss>""",
    "atom.xml": f"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id><title>Quay &amp; berth</title>
<link rel="enclosure" type="image/jpeg" href="{UPLOADS}/a.jpg"/><summary>Two boats.</summary>
<content type="html"><![CDATA[{HTML}]]></content></entry></feed>""",
    "plugin.csv": "ID,post_title,post_content,post_excerpt,post_status,Featured Image\n"
    f'1,Quay &amp; berth,"{HTML.replace(chr(34), chr(39))}",Two boats.,publish,{UPLOADS}/a.jpg\n'
    "3,Old,Gone.,,trash,\n",
}


@pytest.fixture
def export(cli):
    for name in f"{LOCAL}/a.jpg", f"{LOCAL}/a-1024x683.jpg", "backup/uploads/2023/03/b.jpg":
        Path("export", name).parent.mkdir(parents=True, exist_ok=True)
        Path("export", name).write_bytes(photo(len(name)))
    return Path("export")


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_same_article(ingest, export, name):
    (export / name).write_text(EXPORTS[name])
    for corpus in export, export / name:
        (row,) = ingest(corpus)
        assert (row["id"], row["title"], row["summary"]) == ("1", "Quay & berth", "Two boats.")
        assert (row["text"], row["captions"]) == ("It’s open.\n\nBoats load.", ["Printed"])
        assert row["images"] == row["gold_images"] == [f"{LOCAL}/a.jpg"]
        assert row["added_images"] == row["missing_images"] == []


def test_an_upload_of_another_year_and_a_lost_cover_are_missing(ingest, export):
    (export / "e.xml").write_text(wxr(item(f'Text. <img src="{UPLOADS}/b.jpg">', thumbnail=9)))
    (row,) = ingest(export)
    assert row["images"] == [] and len(row["missing_images"]) == 2


def test_an_excerpt_that_a_program_cut_from_the_text_is_no_summary(ingest):
    text = "The harbour board opened a second ferry berth on Tuesday, after three years."
    post = {
        "content": {"rendered": f"<p>{text}</p>"},
        "excerpt": {"rendered": f"<p>{text[:52]} [&hellip;]</p>"},
    }
    Path("p.json").write_text(json.dumps([post]))
    (row,) = ingest("p.json")
    assert (row["text"], row["summary"]) == (text, "")


@pytest.mark.parametrize("name", ["blocks.xml", "atom.xml", "ghost.json"])
def test_an_export_that_breaks_off_fails_the_command(cli, export, name):
    (export / "other.txt").write_text("Another article.")
    (export / name).write_text(EXPORTS[name][:-30])
    assert name in cli("run", "ingest", "--corpus", export).error


@pytest.mark.parametrize(
    "content", [wxr(item("A").replace("Quay", "&secret;")), EXPORTS["feed.rss"]]
)
def test_xml_entities_are_never_expanded(cli, content):
    Path("secret.txt").write_text("Hidden")
    doctype = f'<!DOCTYPE rss [<!ENTITY secret SYSTEM "{Path("secret.txt").resolve().as_uri()}">]>'
    Path("e.xml").write_text(content.replace("<rss", doctype + "<rss"))
    assert "entities" in cli("run", "ingest", "--corpus", "e.xml").error


ROWS = [{"id": "a", "title": "A", "text": "One."}, {"id": "b", "title": "B", "text": "Two."}]
BY_COLUMN = {name: [row[name] for row in ROWS] for name in ROWS[0]}


@pytest.mark.parametrize(
    "document",
    [
        BY_COLUMN,
        {name: dict(enumerate(cells)) for name, cells in BY_COLUMN.items()},
        {"columns": list(BY_COLUMN), "data": [list(row.values()) for row in ROWS]},
        {row["id"]: {"title": row["title"], "text": row["text"]} for row in ROWS},
        {"title": "Site", "count": 2, "items": ROWS, "comments": [{"body": "Nice."}]},
        {"data": {"allPosts": {"edges": [{"node": row} for row in ROWS]}}},
        {"data": [{"id": row["id"], "attributes": row} for row in ROWS]},
    ],
)
def test_json_of_any_shape_gives_its_articles(ingest, export, document):
    (export / "a.json").write_text(json.dumps(document))
    (export / "settings.json").write_text('{"name": "site", "description": "A site of ours."}')
    assert [{name: row[name] for name in ROWS[0]} for row in ingest(export)] == ROWS


def test_one_article_may_have_lists(ingest):
    Path("a.json").write_text(json.dumps({"title": "A", "text": ["One.", "Two."], "images": []}))
    assert [row["text"] for row in ingest("a.json")] == ["One.\nTwo."]


def write_workbook(path, *sheets):
    """Each sheet is its cells by their references."""
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    numbers = range(1, len(sheets) + 1)
    with zipfile.ZipFile(path, "w") as archive:
        listed = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{office}"><sheets>{listed}</sheets></workbook>'
        )
        links = "".join(
            f'<Relationship Id="r{n}" Type="{office}/worksheet" Target="worksheets/{n}.xml"/>'
            for n in numbers
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r" Type="{office}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
        )
        for number, sheet in zip(numbers, sheets, strict=True):
            cells = "".join(
                f'<c r="{at}" t="inlineStr"><is><t>{cell}</t></is></c>'
                if isinstance(cell, str)
                else f'<c r="{at}"><v>{cell}</v></c>'
                for at, cell in sheet.items()
            )
            archive.writestr(
                f"xl/worksheets/{number}.xml",
                f"<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>",
            )
    return path  # fmt: skip


def test_a_workbook_gives_its_articles_and_names_its_other_sheets(cli):
    posts = {"B2": "Our posts", "B4": "ID", "C4": "Body", "D4": "Views", "B5": 7, "C5": "One."}
    outcome = cli(
        "export", "ingest", "--corpus", write_workbook("w.xlsx", {"A1": "Notes"}, {}, posts)
    )
    assert [(row["id"], row["text"]) for row in outcome.lines] == [("7", "One.")]
    assert "S1" in outcome.err and "columns not used: Views" in outcome.err


def test_a_workbook_that_spans_too_many_cells_is_refused(cli):
    write_workbook("w.xlsx", {"A1": "text", "XFD1000000": "stray"})
    assert "limit" in cli("run", "ingest", "--corpus", "w.xlsx").error
