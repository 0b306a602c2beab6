"""Time and memory as the corpus grows."""

import json
import os
import sys
from html import escape
from pathlib import Path
from statistics import median

from measure import measure, standfirst

sys.path.append(str(Path(__file__).parents[1] / "tests"))

_WXR_START = """<rss xmlns:wp="http://wordpress.org/export/1.2/"
xmlns:excerpt="http://wordpress.org/export/1.2/excerpt/"
xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel>"""
_WXR_POST = """<item><title>Post {number}</title><wp:post_id>1{number}</wp:post_id>
<content:encoded><![CDATA[<figure><img src="{link}-1024x683.jpg"></figure>{blocks}]]>
</content:encoded><excerpt:encoded>{excerpt}</excerpt:encoded><wp:post_type>post</wp:post_type>
<wp:postmeta><wp:meta_key>_thumbnail_id</wp:meta_key><wp:meta_value>2{number}</wp:meta_value>
</wp:postmeta></item><item><wp:post_id>2{number}</wp:post_id><wp:post_type>attachment</wp:post_type>
<wp:attachment_url>{link}.jpg</wp:attachment_url></item>"""


def write_release(root: Path, data: Path, articles: int, characters: int | None = None):
    """Write MSMO's layout, with its images per article, as hard links to a few small ones."""
    from builders import photo

    rows = [json.loads(line) for line in (data / "news/cnn_train_1000.jsonl").open()]
    counts = [int(n) for n in (data / "msmo/valid_image_counts.txt").read_text().split()]
    root.mkdir()
    for seed in range(200):
        (root / f"{seed}.photo").write_bytes(photo(seed))
    images = 0
    for number in range(articles):
        part = root / (f"data{number % 20 + 1}" if number % 101 else "valid_data")
        for folder in "article", "img":
            (part / folder).mkdir(parents=True, exist_ok=True)
        row, name = rows[number % len(rows)], f"{number * 2654435761 % 2**32:08x}{number:032x}"
        text, summary = row["text"][:characters], row["summary"][:characters]
        (part / f"article/{name}.txt").write_text(
            f"@title\nReport {number}\n@body\n{text}\n@summary\n{summary}\n"
        )
        for index in range(counts[number % len(counts)]):
            os.link(f"{root}/{images % 200}.photo", f"{part}/img/{name}_{index + 1}.jpg")
            images += 1
    return images


def ingest(data: Path, scratch: Path):
    figures = {}
    for articles in 30_000, 300_000:
        corpus = scratch / str(articles)
        images = write_release(corpus, data, articles)
        command = "run", "ingest", "--corpus", corpus, "--work", scratch / f"work{articles}"
        first = standfirst(*command)
        find = "find", corpus, "-size", "+999G"  # It has to stat each file, and prints none.
        rounds = [(standfirst(*command).seconds, measure(*find).seconds) for _ in range(3)]
        rerun, stat = map(median, zip(*rounds, strict=True))
        figures[articles] = {
            "images": images,
            **first.figures(),
            "rerun_seconds": round(rerun, 1),
            "rerun_over_find": round(rerun / stat, 2),
        }
    return figures


def write_wordpress(folder: Path, data: Path, posts: int):
    """Write an export of news articles, each with its own featured photo, as block-editor HTML."""
    from builders import photo

    rows = [json.loads(line) for line in (data / "news/cnn_train_1000.jsonl").open()]
    folder.mkdir()
    with (folder / "export.xml").open("w") as file:
        file.write(_WXR_START)
        for number in range(posts):
            upload = f"wp-content/uploads/{2000 + number % 25}/{number % 12 + 1:02}/photo{number}"
            (folder / upload).parent.mkdir(parents=True, exist_ok=True)
            (folder / f"{upload}.jpg").write_bytes(photo(number % 100, (48, 40)))
            row = rows[number % len(rows)]
            sentences = escape(row["text"]).split(". ")
            blocks = "".join(f"<!-- wp:paragraph --><p>{text}.</p>" for text in sentences)
            link, excerpt = f"https://example.org/{upload}", escape(row["summary"])
            file.write(_WXR_POST.format(number=number, link=link, blocks=blocks, excerpt=excerpt))
        file.write("</channel></rss>")


def wordpress(data: Path, scratch: Path):
    figures = {}
    for posts in 5_000, 50_000:
        write_wordpress(scratch / str(posts), data, posts)
        figures[posts] = _ingested(scratch / str(posts))
    return figures


def parquet_images(data: Path, scratch: Path):
    """Ingest Parquet files whose rows each hold 2 MB of image, in row groups as `datasets` has."""
    import pyarrow as pa
    import pyarrow.parquet

    figures, schema = {}, pa.schema({"text": pa.string(), "image": pa.binary()})
    for rows in 60, 600:
        with pyarrow.parquet.ParquetWriter(scratch / f"{rows}.parquet", schema) as writer:
            for start in range(0, rows, 100):
                numbers = range(start, min(rows, start + 100))
                group = [{"text": f"Row {n}.", "image": os.urandom(2 << 20)} for n in numbers]
                writer.write_table(pa.Table.from_pylist(group, schema))
        figures[rows] = _ingested(scratch / f"{rows}.parquet")
    return figures


def _ingested(corpus: Path):
    before = sum(os.times()[2:4])
    run = standfirst("run", "ingest", "--corpus", corpus, "--work", f"{corpus}-work")
    return run.figures() | {"cpu_seconds": round(sum(os.times()[2:4]) - before, 1)}


def training_memory(data: Path, scratch: Path):
    """Train a tiny model, so that the corpus's share shows, for as many steps on each corpus."""
    from builders import save_bart, save_clip

    save_bart(scratch / "bart")
    save_clip(scratch / "clip")
    settings = (
        f"model.text={scratch / 'bart'}",
        f"vision.model={scratch / 'clip'}",
        "train.batch_size=32",
    )
    figures = {}
    for articles in 2_000, 20_000:
        write_release(scratch / str(articles), data, articles, characters=60)
        options = [
            "--work",
            scratch / f"work{articles}",
            *(f"--set={setting}" for setting in settings),
        ]
        standfirst("run", "entities", "features", "--corpus", scratch / str(articles), *options)
        figures[articles] = standfirst(
            "train", *options, f"--set=train.epochs={20_000 // articles}"
        ).figures()
    return figures
