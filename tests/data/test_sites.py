"""Static sites' sources, as their generators' users write them."""

import json
import os
import tarfile
from pathlib import Path

import pytest
from builders import photo
from hypothesis import given
from hypothesis import strategies as st

from standfirst import open_stage
from standfirst.data.corpora import scan
from standfirst.data.errors import BadInput
from standfirst.data.settings.corpus import Columns


def write(root, files):
    """A name with no content is a photo."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(photo(len(name)) if content is None else content.encode())
    return root


def drafts(corpus, **columns):
    return [entry.read() for entry in scan(str(corpus), Columns(**columns))]


def found(draft, root):
    return [os.path.relpath(image.path, root) for image in draft.images if image.path]


# The generator's file, the post, the image's file, and how the post shows it.
IMAGES = [
    ("hugo.toml", "content/p/index.md", "content/p/a.jpg", '{{< figure src="a.jpg" alt="Alt" >}}'),
    ("hugo.toml", "content/p.md", "static/i/a.jpg", '{{% pic\n  file="/i/a.jpg"\n  alt=`Alt` %}}'),
    ("hugo.toml", "content/p.md", "assets/i/a.jpg", "![Alt](i/a.jpg#center)"),
    ("hugo.toml", "content/s/p.md", "content/s/a.jpg", "![Alt](../a.jpg)"),
    ("hugo.toml", "content/p.md", "static/i/a.jpg", "![Alt](https://my.site/i/a.jpg)"),
    ("hugo.toml", "content/p.md", "static/i/a.jpg", '{{< gallery >}}\n\n    {{< i src="/i/a.jpg" alt="Alt" />}}\n\n{{< /gallery >}}'),
    ("hugo.toml", "content/p/index.md", "content/p/a.jpg", '{{< img name="a" alt="Alt" >}}'),
    ("_config.yml", "_posts/2020-01-01-p.md", "assets/p/a.jpg", "![Alt](/assets/{{ page.slug }}/a.jpg)"),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", "{% capture fig %}\n![Alt](/assets/a.jpg)\n{% endcapture %}"),
    ("_config.yml", "_posts/p.md", "i/a.jpg", "{% capture dir %}/i{% endcapture %}![Alt]({{ dir }}/a.jpg)"),
    ("Gemfile", "_posts/p.md", "assets/a.jpg", "![Alt](/assets/a.jpg)"),
    ("next.config.js", "data/blog/p.mdx", "public/static/a.jpg", "![Alt](/static/a.jpg)"),
    ("astro.config.ts", "src/content/p.md", "src/assets/a.jpg", "![Alt](@assets/a.jpg)"),
    ("config.toml", "content/p.md", "static/a.jpg", '{{ resize(path="/a.jpg", width=600, alt="Alt") }}'),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", '![Alt]({{ "/assets/a.jpg" | relative_url }}){: .wide}'),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", "![Alt]({{ site.url }}{{ site.baseurl }}/assets/a.jpg)"),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", "![Alt]({% link assets/a.jpg %})"),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", "![Alt](/my-blog/assets/a.jpg)"),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", '<img src="{{ "/assets/a.jpg" | prepend: site.baseurl }}" alt="Alt">'),
    ("_config.yml", "_posts/p.md", "assets/img/2020/a.jpg", '{% include image.html file="a.jpg" alt="Alt" %}'),
    ("_config.yml", "_posts/p.md", "assets/a.jpg", '{% assign dir = "/assets" %}![Alt]({{ dir }}/a.jpg)'),
    ("_config.yml", "_posts/p.md", "images/my photo (1).JPG", '![Alt](/images/my photo (1).jpg "Title")'),
    ("_config.yml", "_posts/p.md", "i/a.jpg", '<div>\n\n\t<img src="/i/a.jpg" alt="Alt">\n\n</div>'),
    ("_config.yml", "_posts/p.html", "i/a.jpg", '<div><img src="{{ site.baseurl }}/i/a.jpg" alt="Alt"></div>'),
    ("_config.yml", "source/_posts/p.md", "source/_posts/p/a.jpg", "{% asset_img a.jpg Alt %}"),
    ("_config.yml", "source/_posts/p.md", "source/i/a.jpg", "![Alt][One]\n\n[one]: /i/a.jpg"),
    ("_quarto.yml", "p/index.qmd", "p/a.jpg", '::: {.column-page}\n![](a.jpg){#fig-a fig-alt="Alt"}\n:::'),
    ("astro.config.mjs", "src/content/p.mdx", "src/assets/a.jpg", "import a from '~/assets/a.jpg';\n\n<Picture\n  src={a}\n  widths={[1, 2]}\n  alt='Alt'\n/>"),
    ("gatsby-config.js", "content/p/index.md", "content/p/a.jpg", "[![Alt](./a.jpg)](https://example.org)"),
    ("next.config.js", "_posts/p.mdx", "public/i/a.jpg", '<Image src="/i/a.jpg" style={{ top: 0 }} alt={"Alt"} />'),
    (".eleventy.js", "src/p.md", "src/i/a.jpg", '{% image "./src/i/a.jpg", "Alt", "100vw" %}'),
    ("docusaurus.config.ts", "blog/p.mdx", "static/i/a.jpg", "<img src={require('@site/static/i/a.jpg').default} alt=\"Alt\" />"),
    ("docusaurus.config.ts", "blog/p.md", "static/i/a.jpg", ":::tip\n<img src={useBaseUrl('/i/a.jpg')} alt=\"Alt\" />\n:::"),
]  # fmt: skip


@pytest.mark.parametrize(("config", "post", "image", "tag"), IMAGES)
def test_an_image_is_found_from_the_root_and_from_the_content_folder(
    tmp_path, config, post, image, tag
):
    source = f"---\ntitle: T\n---\nBefore.\n\n{tag}\n\n<p>After.</p>\n"
    write(tmp_path, {config: "", post: source, image: None})
    for corpus in tmp_path, tmp_path / Path(post).parts[0]:
        (draft,) = drafts(corpus)
        assert (found(draft, tmp_path), draft.images[0].caption) == ([image], "Alt")
        assert draft.text == "Before.\n\nAfter."


@pytest.mark.parametrize(
    "front",
    [
        "image: a.jpg\nthumbnail: b.jpg",
        "author_image: b.jpg\nheroImage: ./a.jpg",
        "cover:\n  hidden: true\n  image: a.jpg",
        "header:\n  teaser: b.jpg\n  overlay_image: /a.jpg",
        "image:\n  thumb: b.jpg\n  feature: a.jpg",
        "images: [a.jpg, b.jpg]",
        "lede-img-thumb: b.jpg\nlede-img: a.jpg",
        "twitter: https://example.org/me\npost_url: https://example.org/p\nimagefeature: a.jpg",
        "ogImage:\n  url: /a.jpg",
        "featuredimage: '{{ site.baseurl }}/a.jpg'",
        "resources:\n- {name: chart, src: b.jpg}\n- {name: featured-image, src: a.jpg}",
    ],
)
def test_the_lead_image_is_found_under_its_usual_keys(tmp_path, front):
    post = f"---\n{front}\n---\n![](b.jpg) ![](a.jpg)"
    (draft,) = drafts(write(tmp_path, {"p.md": post, "a.jpg": None, "b.jpg": None}))
    assert (found(draft, tmp_path), draft.gold_images) == (["b.jpg", "a.jpg"], ["a.jpg"])
    assert draft.added_images == []


@pytest.mark.parametrize(
    ("name", "front"),
    [
        ("p.md", "title: It's on\ntags:\n- a\ndescription: Short.\n---"),
        ("p.md", '{\n"title": "It\'s on", "description": "Short."\n}'),
        ("p.mdx", "export const meta = {\n  title: 'It\\'s on',\n  description:\n    'Short.',\n}"),
    ],
)
def test_rarer_kinds_of_front_matter(tmp_path, name, front):
    (draft,) = drafts(write(tmp_path, {name: f"{front}\n\nText."}))
    assert (draft.title, draft.summary, draft.text) == ("It's on", ["Short."], "Text.")


@pytest.mark.parametrize(
    "tag",
    [
        '{% include gallery.html images="a.jpg, b.jpg" %}',
        '{{< compare before="a.jpg" after="b.jpg" >}}',
        "import b from 'b.jpg'\n\n<Gallery items={[{ src: 'a.jpg', alt: 'A' }, { src: b }]} />",
    ],
)
def test_a_tag_may_hold_several_images(tmp_path, tag):
    (draft,) = drafts(write(tmp_path, {"p.mdx": tag, "a.jpg": None, "b.jpg": None}))
    assert found(draft, tmp_path) == ["a.jpg", "b.jpg"]


def test_settings_name_any_other_key(tmp_path):
    post = "+++\nimage = 'b.jpg'\nname = 'N'\n[my]\nart = 'a.jpg'\npitch = 'P.'\n+++\nText."
    write(tmp_path, {"p.md": post, "a.jpg": None})
    (draft,) = drafts(tmp_path, title="name", summary="my.pitch", gold_images="my.art")
    assert (draft.title, draft.summary, draft.gold_images) == ("N", ["P."], ["a.jpg"])


def test_a_cover_that_the_post_does_not_show_is_marked_as_added(ingest, tmp_path):
    post = '---\ncover: c.jpg\ncover_alt: Cover\n---\nText. {{< figure src="a.jpg" caption="*Printed*" >}}'
    (row,) = ingest(write(tmp_path / "site", {"p.md": post, "a.jpg": None, "c.jpg": None}))
    assert (row["images"], row["gold_images"]) == (["c.jpg", "a.jpg"], ["c.jpg"])
    assert (row["added_images"], row["source"]) == (["c.jpg"], str(tmp_path / "site/p.md"))
    assert (row["captions"], row["alt_texts"]) == (["Cover", "Printed"], ["Cover", ""])


def test_a_description_that_is_a_paragraph_leaves_the_text(ingest, tmp_path):
    lede = "The harbour has opened its second berth."
    (row,) = ingest(
        write(tmp_path / "s", {"p.md": f"---\nexcerpt: {lede}\n---\n*{lede}*\n\nMore."})
    )
    assert (row["summary"], row["text"]) == (lede, "More.")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("p.md", "{% highlight py linenos %}\nx = 1\n\n![](a.jpg)\n{% endhighlight %}"),
        ("p.md", '{{< highlight go "hl_lines=1" >}}\nx := 1\n{{< / highlight >}}'),
        ("p.md", "{% codeblock lang:js %}\nx\n{% endcodeblock %}"),
        ("p.md", "{%- comment -%}\nTo do.\n{%- endcomment -%}"),
        ("p.md", "<!-- To do > later\n\n![](a.jpg) -->"),
        ("p.md", '~~~\n{{< figure src="a.jpg" >}}\n<!--\n~~~'),
        ("p.md", "<pre><code>x = 1\n\ny</code></pre>\n<style>\np {}\n\n</style>"),
        ("p.mdx", "{/* To do. */}\n\nexport const meta = {\n  a: 1,\n\n  b: 2,\n}"),
        ("p.mdx", "import {\n  Tabs,\n} from 'tabs'\n\n<Chart data={[{ a: 1 }]} />"),
        ("p.qmd", "```{r}\n#| echo: false\nplot(x)\n```"),
    ],
)
def test_code_and_comments_are_no_prose(tmp_path, name, code):
    (draft,) = drafts(write(tmp_path, {name: f"Use `{{{{ x }}}}`.\n\n{code}\n\nAfter."}))
    assert (draft.text, draft.images) == ("Use {{ x }}.\n\nAfter.", [])


def test_a_sites_machinery_is_no_article_and_is_accounted_for(cli, tmp_path):
    post = "---\ntitle: T\n---\nText."
    others = "_layouts/a.html _includes/a.md themes/t/a.md node_modules/m/a.md vendor/a.md _draft.md CHANGELOG.md"
    files = dict.fromkeys([*others.split(), "_posts/a.md", "blog/themes/b.md"], post) | {
        "_config.yml": "",
        "index.html": "---\n---\n{% for post in site.posts %}{{ post.title }}{% endfor %}",
        "_site/a.html": "<html><body><p>Built.</p></body></html>",
        "docs/a.html": "<html><body><p>Built.</p></body></html>",
        "robots.txt": "User-agent: *",
        "search.json": '[{"title": "T", "content": "Text."}]',
        "talk.pdf": "",
    }
    outcome = cli("export", "ingest", "--corpus", write(tmp_path / "site", files))
    assert [row["id"] for row in outcome.lines] == ["_posts/a.md", "blog/themes/b.md"]
    assert "layouts" in outcome.err and "talk.pdf" in outcome.err


def test_an_image_that_arrives_later_is_noticed_and_a_new_post_costs_one(cli, tmp_path):
    site = write(tmp_path / "site", {"hugo.toml": "", "content/a.md": "A. ![](/i/a.jpg)"})
    cli("run", "ingest", "--corpus", site)
    for files in {"static/i/a.jpg": None}, {"content/b.md": "B."}:
        write(site, files)
        assert cli("run", "ingest", "--json").json["ingest"]["computed"] == 1


def test_another_posts_image_of_the_same_name_is_not_taken(tmp_path):
    files = {"a/index.md": "![](x.jpg) ![](https://else.org/y/x.jpg)", "b/x.jpg": None}
    (draft,) = drafts(write(tmp_path, files))
    assert found(draft, tmp_path) == ["a/x.jpg"]


MARKS = "{{ }} {% %} {{< >}} <img <A src= a.jpg ![ ]( ) ] ` ``` <!-- \" ' { } --- import \\".split()


@given(
    st.lists(st.sampled_from([*MARKS, " ", "\n", "\n\n", "word"])),
    st.sampled_from(["md", "mdx", "qmd"]),
)
def test_any_mixture_of_syntax_is_read_or_refused(tmp_path_factory, pieces, kind):
    folder = write(tmp_path_factory.mktemp("any"), {f"p.{kind}": "First.\n\n" + "".join(pieces)})
    try:
        assert drafts(folder)[0].text.startswith("First.")
    except BadInput as error:
        assert "limit" in str(error)


@pytest.mark.parametrize("site", ["mtlynch", "nparks", "openscapes", "pixls"])
def test_real_sites_give_every_post_image_and_lead(ingest, test_data, tmp_path, site):
    with tarfile.open(test_data / "sites" / site / "source.tar.gz") as archive:
        archive.extractall("site", filter="data")
    expected = json.loads((test_data / "sites" / site / "source_images.json").read_text())
    rows = ingest("site")
    assert {row["id"] for row in rows} == expected.keys()
    assert all(row["gold_images"][0] in row["images"] for row in rows)
    for row in open_stage("ingest").to_pylist():
        paths = {os.path.relpath(path, "site") for path in row["image_paths"]}
        assert paths >= set(expected[row["id"]])
