import csv
import io
import json
import os
import re
import tarfile
import tomllib
from pathlib import Path

import lxml.html
import pyarrow as pa
import pyarrow.parquet
import pytest
import yaml
from builders import photo
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from standfirst.data.corpora import scan
from standfirst.data.delimited import unmarked, write_csv
from standfirst.data.settings.corpus import Columns
from standfirst.publish.apply import apply_results

POSTS = "id title source summary image caption notes source_hash".split()
IMAGES = "id source image caption existing source_hash".split()
BODY = "The berth opened.\n\n![](a.jpg)\n"
POST = f"---\ntitle: Berth\n---\n{BODY}"


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def write_site(files, root="site"):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if path.suffix in (".md", ".mdx", ".qmd"):
            path.with_name("a.jpg").write_bytes(photo(1))
    return Path(root)


def read(root):
    return {draft.id: draft for draft in (entry.read() for entry in scan(str(root), Columns()))}


def write_tables(root, name, summary="It opened.", alt="A berth", image=None):
    """Write what `summarize` and `caption` would, for one post, beside the site."""
    draft = read(root)[name]
    image = draft.images[0].name if image is None else image
    posts, images = root.with_name("posts.csv"), root.with_name("images.csv")
    write_csv(posts, [POSTS, [name, "", draft.source, summary, image, "", "", draft.source_hash]])
    rows = [[name, draft.source, one.name, alt, "", draft.source_hash] for one in draft.images]
    write_csv(images, [IMAGES, *rows])
    return posts, images


def applied(cli, files, name="p.md", **values):
    site = write_site(files)
    outcome = cli("apply", *write_tables(site, name, **values), "--corpus", site, "--yes")
    assert outcome.status == 0, outcome.err
    return (site / name).read_bytes().decode()


def test_it_shows_the_changes_then_makes_them_and_then_does_nothing(cli):
    site = write_site({"p.md": POST})
    (site / "p.md").chmod(0o640)
    command = "apply", *write_tables(site, "p.md"), "--corpus", site
    shown = cli(*command)
    assert "+![A berth](a.jpg)" in shown.out and (site / "p.md").read_text() == POST
    assert cli(*command, "--yes").status == 0
    assert (site / "p.md").read_text() == (
        '---\ntitle: Berth\ndescription: "It opened."\nimage: "a.jpg"\n---\n'
        "The berth opened.\n\n![A berth](a.jpg)\n"
    )
    before = (site / "p.md").stat()
    again = cli(*command, "--yes")
    assert (again.status, again.out) == (0, "nothing to change\n")
    assert (site / "p.md").stat().st_mtime_ns == before.st_mtime_ns
    assert before.st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "---\n# note\ndescription:   # todo\nimage: ''\ntags: [b, a]\n---\n",
            "---\n# note\ndescription: \"It opened.\"   # todo\nimage: 'a.jpg'\ntags: [b, a]\n---\n",
        ),
        (
            "---\nexcerpt: >-\ncover:\n    image: ~\n    alt:\n---\n",
            '---\nexcerpt: "It opened."\ncover:\n    image: "a.jpg"\n    alt: "A berth"\n---\n',
        ),
        (
            "---\ndescription: Mine.\nimages: []\n---\n",
            '---\ndescription: Mine.\nimages: ["a.jpg"]\n---\n',
        ),
        (
            "---\nsummary: Mine.\nimage: false\n---\n",
            "---\nsummary: Mine.\nimage: false\n---\n",
        ),
        (
            "+++\ntitle = \"B\" # note\n\n[extra]\ncover = ''\n+++\n",
            '+++\ntitle = "B" # note\ndescription = "It opened."\n\n[extra]\ncover = "a.jpg"\n+++\n',
        ),
        (
            '{\n  "title": "B"\n}\n',
            '{\n  "image": "a.jpg",\n  "description": "It opened.",\n  "title": "B"\n}\n',
        ),
        ("", '---\ndescription: "It opened."\nimage: "a.jpg"\n---\n'),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_what_is_empty_is_filled_and_no_other_byte_changes(cli, before, after, line_end):
    post = "\ufeff" + (before + BODY).replace("\n", line_end)
    expected = "\ufeff" + (after + BODY.replace("![]", "![A berth]")).replace("\n", line_end)
    assert applied(cli, {"p.md": post}) == expected


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (
            "teaser: Old.\nbanner_image: /img/b.jpg\n",
            "teaser: It opened.\nbanner_image: /img/c.jpg\n",
        ),
        (
            "summary: 'Old.'\nheader:\n  image: img/b.jpg\n  image_alt: Old\n",
            "summary: 'It opened.'\nheader:\n  image: img/c.jpg\n  image_alt: A berth\n",
        ),
        ("sub-title: Old\nimages:\n  - b.jpg\n", "sub-title: It opened.\nimages:\n  - c.jpg\n"),
    ],
)
def test_the_sites_own_keys_quotes_and_form_of_link_are_used(cli, theirs, ours):
    files = {
        "hugo.toml": "",
        "content/old.md": f"---\ntitle: Old\n{theirs}---\nOld.",
        "content/p.md": "---\ntitle: New\n---\nNew. ![Mine](/img/c.jpg)",
        "static/img/b.jpg": photo(2),
        "static/img/c.jpg": photo(3),
    }
    expected = f"---\ntitle: New\n{ours}---\nNew. ![Mine](/img/c.jpg)"
    assert applied(cli, files, "content/p.md") == expected


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("p.md", '![](a.jpg "Title")', '![A berth](a.jpg "Title")'),
        ("p.md", "![][one]\n\n[one]: a.jpg", "![A berth][one]\n\n[one]: a.jpg"),
        ("p.md", "<img alt='' src='a.jpg'>", "<img alt='A berth' src='a.jpg'>"),
        ("p.md", "<img src=a.jpg alt>", '<img src=a.jpg alt="A berth">'),
        ("p.md", '{{<img src="a.jpg" caption="C">}}', '{{<img src="a.jpg" alt="A berth" caption="C">}}'),
        ("p.md", '{% include i.html f="a.jpg" %}', '{% include i.html f="a.jpg" alt="A berth" %}'),
        ("p.md", '{% image "a.jpg", "" %}', '{% image "a.jpg", "A berth" %}'),
        ("p.md", '{{ pic(src="a.jpg") }}', '{{ pic(src="a.jpg", alt="A berth") }}'),
        ("p.md", "`![](a.jpg)`\n\n    ![](a.jpg)\n\n![](a.jpg)", "`![](a.jpg)`\n\n    ![](a.jpg)\n\n![A berth](a.jpg)"),
        ("p.mdx", "import a from './a.jpg'\n\n<Image src={a} />", "import a from './a.jpg'\n\n<Image src={a} alt=\"A berth\" />"),
        ("p.qmd", "![Printed](a.jpg)", '![Printed](a.jpg){fig-alt="A berth"}'),
        ("p.qmd", '![](a.jpg){width="50%"}', '![](a.jpg){width="50%" fig-alt="A berth"}'),
    ],
)  # fmt: skip
def test_alt_text_goes_where_each_kind_of_tag_has_it(cli, name, before, after):
    assert applied(cli, {name: f"Text.\n\n{before}\n"}, name, summary="", image="") == (
        f"Text.\n\n{after}\n"
    )


def test_alt_text_that_has_no_place_is_reported(cli):
    site = write_site({"p.md": 'Text. {{< img "a.jpg" >}}'})
    outcome = cli("apply", write_tables(site, "p.md")[1], "--corpus", site, "--yes")
    assert outcome.status == 0 and "no place for the alt text of a.jpg" in outcome.err


@pytest.mark.parametrize("order", [1, -1])
def test_the_tables_can_be_applied_one_after_the_other(cli, order):
    site = write_site({"p.md": POST})
    for table in write_tables(site, "p.md")[::order]:
        assert cli("apply", table, "--corpus", site, "--yes").status == 0
    draft = read(site)["p.md"]
    assert (draft.summary, draft.images[0].alt) == (["It opened."], "A berth")


@pytest.mark.parametrize(
    "edit", [POST + "\n", POST.replace("---\nThe", "description: New\n---\nThe")]
)
def test_a_post_that_someone_changed_is_refused(cli, edit):
    site = write_site({"p.md": POST})
    tables = write_tables(site, "p.md")
    (site / "p.md").write_text(edit)
    outcome = cli("apply", *tables, "--corpus", site, "--yes")
    assert "refused" in outcome.error and "p.md: it has changed since" in outcome.err
    assert (site / "p.md").read_text() == edit


def test_a_second_run_on_another_machine_does_nothing(cli, monkeypatch, tmp_path):
    applied(cli, {"p.md": POST})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    os.rename("site", "clone")
    outcome = cli("apply", "posts.csv", "images.csv", "--corpus", "clone", "--yes")
    assert (outcome.status, outcome.out) == (0, "nothing to change\n")


def test_nothing_outside_the_corpus_is_written(cli):
    outside = write_site({"p.md": POST}, "outside")
    site = write_site({"other.md": "Other."})
    (site / "linked").symlink_to(outside.resolve())
    source_hash = read(site)["linked/p.md"].source_hash
    names = ["linked/p.md", "../outside/p.md", str(outside.resolve() / "p.md")]
    write_csv(Path("t.csv"), [POSTS, *([n, "", n, "S.", "", "", "", source_hash] for n in names)])
    assert cli("apply", "t.csv", "--corpus", site, "--yes").error.endswith(": 3")
    assert (outside / "p.md").read_text() == POST


def test_for_another_kind_of_corpus_the_table_is_the_result(cli):
    site = write_site({"c.csv": "id,text\n1,Text."})
    write_csv(Path("t.csv"), [POSTS, ["1", "", "site/c.csv", "S.", "", "", "", ""]])
    for corpus in site, site / "c.csv":
        assert "the table is the result" in cli("apply", "t.csv", "--corpus", corpus).error


@pytest.mark.parametrize("form", ["semicolons.csv", "unicode.txt", "t.jsonl", "t.parquet"])
def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_post(cli, form):
    site = write_site({"p.md": POST})
    with write_tables(site, "p.md", "=Zoë’s; berth")[0].open(encoding="utf-8-sig") as file:
        header, row = csv.reader(file)
    text = io.StringIO()
    saved = [[name.upper() for name in reversed(header)], [], row[::-1]]
    csv.writer(text, delimiter=";" if form.endswith("csv") else "\t").writerows(saved)
    record = dict(zip(header, row, strict=True)) | {"summary": "=Zoë’s; berth"}
    Path("semicolons.csv").write_bytes(text.getvalue().encode("cp1252"))
    Path("unicode.txt").write_bytes(text.getvalue().encode("utf-16"))
    Path("t.jsonl").write_text(json.dumps(record))
    pyarrow.parquet.write_table(pa.Table.from_pylist([record]), "t.parquet")
    assert cli("apply", form, "--corpus", site, "--yes").status == 0
    assert read(site)["p.md"].summary == ["=Zoë’s; berth"]


def test_the_tables_of_summarize_and_caption_go_back_into_a_real_site(cli, tiny, test_data):
    with tarfile.open(test_data / "sites/mtlynch/source.tar.gz") as archive:
        posts = [member for member in archive if "2021/0" in member.name]
        archive.extractall("site", posts, filter="data")
    for post in Path("site").rglob("*.md"):
        post.write_text(re.sub(r'(?m)^description: .*\n| alt="[^"]*"', "", post.read_text()))
    options = "site", "--recipe", tiny, "--work", "work", "--output"
    assert cli("summarize", *options, "posts.csv").status == 0
    assert cli("caption", *options, "images.parquet").status == 0
    assert cli("apply", "posts.csv", "images.parquet", "--corpus", "site", "--yes").status == 0
    drafts = read("site")
    with open("posts.csv", encoding="utf-8-sig", newline="") as file:
        summaries = {row["id"]: [unmarked(row["summary"])] for row in csv.DictReader(file)}
    assert {name: draft.summary for name, draft in drafts.items()} == summaries
    rows = pyarrow.parquet.read_table("images.parquet").to_pylist()
    shown = [row for row in rows if row["image"] not in drafts[row["id"]].added_images]
    alts = {(name, one.name): one.alt for name in drafts for one in drafts[name].images}
    assert len(shown) > 10
    assert [alts[row["id"], row["image"]] for row in shown] == [row["caption"] for row in shown]


PIECES = [
    *"\"'`\\[]()<>{}*_#|=+-@&:;!%$~^,/ \n\té",
    *"{{ }} {% %} {{< >}} --- +++ <!-- <b> &amp; ![x](y) 1. null No word".split(),
]
TEXT = (st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join) | st.text(
    st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1
)).map(str.strip).filter(bool)  # fmt: skip
OTHER = {
    "yaml": "---\ntitle: T\n{key}: Plain\n---\nText.",
    "single": "---\ntitle: T\n{key}: 'Single'\n---\nText.",
    "toml": "+++\ntitle = 'T'\n{key} = 'Literal'\n+++\nText.",
}


def through_apply(folder, name, files, text):
    site = write_site(files, folder / "site")
    outcomes = list(apply_results(write_tables(site, name, text, text), site, Columns(), True))
    assert [outcome.refusal for outcome in outcomes] == [""]
    return (site / name).read_text(), read(site)[name], outcomes[0].notes


def shown(markdown):
    return lxml.html.fromstring(MarkdownIt().enable("strikethrough").render(markdown))


@pytest.mark.parametrize("key", ["description", "summary"])
@pytest.mark.parametrize("style", OTHER)
@settings(max_examples=20)
@given(text=TEXT)
def test_any_summary_survives_as_text(tmp_path_factory, style, key, text):
    other = OTHER[style].replace("{key}", key)
    fence = other[:3]
    files = {"other.md": other, "p.md": f"{fence}\n{fence}\n{BODY}"}
    post, draft, _ = through_apply(tmp_path_factory.mktemp("any"), "p.md", files, text)
    front = post.split(f"\n{fence}\n")[0].removeprefix(fence)
    value = (tomllib.loads if style == "toml" else yaml.safe_load)(front)[key]
    assert (shown(value).text_content() if key == "summary" else value) == text
    assert draft.summary == [" ".join(text.split())]


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("p.md", "![](a.jpg)"),
        ("p.md", '<img src="a.jpg">'),
        ("p.md", "| ![](a.jpg) |\n|---|"),
        ("p.md", '{{< figure src="a.jpg" >}}'),
        ("p.md", '{% include figure src="a.jpg" %}'),
        ("p.mdx", '<Image src="a.jpg" />'),
        ("p.qmd", "![](a.jpg)"),
    ],
)
@settings(max_examples=20)
@given(text=TEXT)
def test_any_alt_text_survives_as_text(tmp_path_factory, name, tag, text):
    files = {name: f"---\nsummary: S\n---\nBefore.\n\n{tag}\n\nAfter."}
    post, draft, notes = through_apply(tmp_path_factory.mktemp("any"), name, files, text)
    if notes:
        assert "{{<" in tag and "`" in text and "\\" in text
        return
    assert (draft.text, draft.images[0].alt) == ("Before.\n\nAfter.", " ".join(text.split()))
    body = post.partition("Before.")[2]
    if "{{<" not in tag:  # Hugo's own parser knows that a string's braces are text.
        assert [body.count(mark) for mark in ("{{", "{%", "%}")] == [
            tag.count(mark) for mark in ("{{", "{%", "%}")
        ]
    if tag.startswith("<img"):
        assert shown(body).xpath("//img/@alt") == [text]
