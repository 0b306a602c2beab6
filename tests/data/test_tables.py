import csv
import gzip
import io
import json
import tempfile
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet
import pytest
from builders import photo, write_jsonl
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.corpora import scan
from standfirst.data.settings.corpus import Columns

ROWS = [
    {
        "id": "a",
        "title": "Café; open",
        "text": 'She said, "go".\nThen left.',
        "summary": "Gone.",
        "images": ["1.jpg", "2.jpg"],
        "split": "train",
    },
    {"id": "007", "title": "", "text": "Plain.", "summary": "", "images": [], "split": "test"},
]


@pytest.fixture
def ingest(ingest):
    """The rows without the name of their file, so that two files can give the same."""
    return lambda *arguments: [row | {"source": ""} for row in ingest(*arguments)]


@pytest.fixture
def clean(ingest):
    for number in 1, 2:
        Path(f"{number}.jpg").write_bytes(photo(number))
    rows = ingest(write_jsonl("clean.jsonl", ROWS))
    assert [{name: row[name] for name in ROWS[0]} for row in rows] == ROWS
    return rows


def as_csv(separator=",", header=tuple(ROWS[0]), images="|".join):
    text = io.StringIO()
    cells = [(row | {"images": images(row["images"])}).values() for row in ROWS]
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([header, *cells])
    return text.getvalue()


SAVED = {
    "plain.csv": as_csv(),
    "windows.csv": "\ufeff" + as_csv(";").replace("\n", "\r\n"),
    "titled.csv": "sep=;\nArticle;;;;;\nExported in May, 2026\n;;;;;\n" + as_csv(";") + ";;;;;\n\n",
    "renamed.TSV": as_csv("\t", ["ID", "Headline", "BODY", "Highlights", "Image Paths", " Split "]),
    "pandas.csv": as_csv(images=repr),
    "commas.csv": as_csv(images=", ".join),
    "windows.jsonl": "\ufeff"
    + "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    "list.json": json.dumps(ROWS, indent=2),
    "list.jsonl": json.dumps(ROWS, indent=2),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "decomposed.csv": as_csv().replace("é", "e\u0301"),
    "shouted.jsonl": "\n".join(json.dumps({k.upper(): v for k, v in row.items()}) for row in ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(ingest, clean, name):
    Path(name).write_bytes(SAVED[name].encode())
    Path(f"{name}.gz").write_bytes(gzip.compress(SAVED[name].encode()))
    assert ingest(name) == ingest(f"{name}.gz") == clean


def test_parquet_and_arrow_give_the_clean_result(ingest, clean):
    table = pa.Table.from_pylist(ROWS)
    pyarrow.parquet.write_table(table, "c.parquet")
    with pa.ipc.new_file("c.arrow", table.schema) as writer:
        writer.write_table(table)
    assert ingest("c.parquet") == ingest("c.arrow") == clean


def test_a_datasets_folder_gives_its_splits_and_its_images_bytes(cli, ingest, tiny):
    features = datasets.Features(article=datasets.Value("string"), image=datasets.Image())
    splits = {
        split: datasets.Dataset.from_list(
            [{"article": split, "image": {"bytes": photo(n), "path": None}}], features
        )
        for n, split in enumerate(["test", "validation"])
    }
    datasets.DatasetDict(splits).save_to_disk("saved")
    assert [(row["text"], row["split"]) for row in ingest("saved")] == [
        (split, split) for split in splits
    ]
    assert cli("run", "vision", "--recipe", tiny, "--json").json["vision"]["computed"] == 2


def test_a_hub_name_is_read_from_the_hubs_cache_and_never_fetched(
    cli, ingest, tmp_path, monkeypatch
):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    assert "hf download someone/news" in cli("run", "ingest", "--corpus", "someone/news").error
    repository = tmp_path / "hub/datasets--someone--news"
    for folder in "refs", "snapshots/abc/data":
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    pyarrow.parquet.write_table(
        pa.table({"text": ["Hi."]}), repository / "snapshots/abc/data/test-0.parquet"
    )
    assert [(row["text"], row["split"]) for row in ingest("someone/news")] == [("Hi.", "test")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"body,content\na,b\n", "both 'body' and 'content' could be the text"),
        (b"words\na\n", "--set columns.text=NAME"),
        (b'text,id\n"open,1\n', "line 2"),
    ],
)
def test_an_ambiguous_table_gets_a_message_that_names_the_cause(cli, content, message):
    Path("c.csv").write_bytes(content)
    error = cli("run", "ingest", "--corpus", "c.csv").error
    assert "c.csv" in error and message in error


def test_a_column_can_be_named(ingest):
    Path("c.csv").write_text("body,content\na,b\n")
    assert ingest("c.csv", "--set", "columns.text=Content")[0]["text"] == "b"


def test_a_bad_line_costs_only_itself(cli, ingest):
    lines = [
        '{"text": "Good \\ud83d."}',
        '{"text": ',
        "[1]",
        '{"text": "x", "split": "later"}',
        json.dumps({"text": "x" * 1_000_001}),
    ]
    Path("c.jsonl").write_text(
        "\n".join([*lines, '{"text": "A."}', '{"text": "B."}', '{"text": "C."}'])
    )
    assert [row["text"] for row in ingest("c.jsonl")] == ["Good ?.", "A.", "B.", "C."]
    reasons = {row["name"][-6:]: row["reason"] for row in cli("failed", "--json").lines}
    assert sorted(reasons) == ["line 2", "line 3", "line 4", "line 5"]
    assert "later" in reasons["line 4"] and "limit" in reasons["line 5"]


def test_absolute_paths_work_and_urls_and_duplicate_ids_are_reported(cli, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo(0))
    images = [str(tmp_path / "a.jpg"), "https://example.org/b.jpg", "gone.jpg"]
    Path("sub").mkdir()
    corpus = write_jsonl(
        "sub/c.jsonl", [{"id": "x", "images": images}, {"id": "x", "text": "Two."}]
    )
    outcome = cli("export", "ingest", "--corpus", corpus)
    assert [row["images"] for row in outcome.lines] == [images[:1], []]
    assert all(
        text in outcome.err
        for text in ["b.jpg of x: it is a URL", "gone.jpg", "duplicate ids, all kept: x"]
    )


def test_splits_follow_the_ids_whatever_else_the_corpus_holds(ingest):
    rows = [{"id": number, "text": f"A {number}."} for number in range(300)]
    splits = [row["split"] for row in ingest(write_jsonl("a.jsonl", rows))]
    assert 15 < splits.count("test") < 45 and 15 < splits.count("validation") < 45
    edited = [row | {"text": f"B {row['id']}."} for row in rows[:100:-1]]
    assert [row["split"] for row in ingest(write_jsonl("b.jsonl", edited))] == splits[:100:-1]


CELL = st.text(st.sampled_from('ab ,;"\t\n|é'), min_size=1).map(lambda text: f"x{text}x")


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_a_csv_writer_writes_is_read_back(rows, separator, ending):
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/c.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator, lineterminator=ending).writerows(
                [("title", "text"), *rows]
            )
        drafts = [entry.read() for entry in scan(f"{folder}/c.csv", Columns())]
    assert [(draft.title, draft.text) for draft in drafts] == rows


def test_identical_rows_are_kept_and_reported(cli):
    outcome = cli(
        "export", "ingest", "--corpus", write_jsonl("c.jsonl", [{"id": "x", "text": "A."}] * 2)
    )
    assert len(outcome.lines) == 2 and "duplicate ids" in outcome.err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_as_excel_encodes_it_gives_the_clean_result(ingest, clean, encoding):
    Path("c.csv").write_bytes(as_csv("\t").encode(encoding))
    assert ingest("c.csv") == clean


@pytest.mark.parametrize("cell", ['["A.", "B."]', "['A.', 'B.']", "['A.'\n 'B.']"])
def test_a_list_in_a_cell_gives_a_line_each(ingest, cell):
    with open("c.csv", "w", newline="") as file:
        csv.writer(file).writerows([["text", "highlights"], ["Text.", cell]])
    assert ingest("c.csv")[0]["summary"] == "A.\nB."


@pytest.mark.parametrize(
    ("images", "captions", "expected"),
    [
        ("1.jpg||2.jpg", "one||two", ["one", "two"]),
        ("1.jpg|2.jpg|", "one|two", ["one", "two"]),
        ("1.jpg|2.jpg", "|two", ["", "two"]),
    ],
)
def test_captions_keep_their_images_places(ingest, clean, images, captions, expected):
    Path("c.csv").write_text(f"text,images,captions\nText.,{images},{captions}\n")
    assert ingest("c.csv")[0]["captions"] == expected


def test_a_gold_image_outside_the_articles_own_joins_them_and_is_marked(ingest, clean):
    rows = [{"text": "A.", "images": "1.jpg", "lead_image": gold} for gold in ("2.jpg", "./1.jpg")]
    assert [
        (row["images"], row["added_images"]) for row in ingest(write_jsonl("c.jsonl", rows))
    ] == [
        (["2.jpg", "1.jpg"], ["2.jpg"]),
        (["1.jpg"], []),
    ]


def test_prose_in_an_unknown_column_is_not_passed_over(cli, ingest, clean):
    Path("c.csv").write_text("title,inhalt,image\nT,The bridge has reopened.,1.jpg\n")
    assert "title, inhalt, image" in cli("run", "ingest", "--corpus", "c.csv").error
    assert ingest("c.csv", "--set", "columns.text=none")[0]["images"] == ["1.jpg"]


def test_a_number_that_is_too_long_costs_only_its_line(ingest):
    Path("c.jsonl").write_text('{"text": "A."}\n{"text": "B.", "n": ' + "9" * 5000 + "}")
    assert [row["text"] for row in ingest("c.jsonl")] == ["A."]
