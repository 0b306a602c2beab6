"""A `.json` file, in whatever shape it holds its articles."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from standfirst.data.corpora.captioned import is_captioned, scan_captioned
from standfirst.data.corpora.columns import is_prose, matching_columns
from standfirst.data.corpora.entry import Entry, read_source
from standfirst.data.corpora.exports import Record, as_flat_record, dig, with_featured_media
from standfirst.data.corpora.rows import Table
from standfirst.data.corpora.splits import SPLIT_NAMES
from standfirst.data.corpora.tables import json_lines, scan_table
from standfirst.data.errors import BadInput, NoArticles, PartlyRead
from standfirst.data.files import decode, open_bytes

MAX_JSON_BYTES = 256 << 20  # It is read whole, unlike JSON Lines.
_LIST_NAMES = (
    "posts pages articles items entries stories documents records results rows data".split()
)
_DEEPEST_WRAPPER = 5
_LONGEST_NUMBER = 4000  # digits: Python refuses to convert more


def scan_json(table: Table, in_folder: bool) -> Iterator[Entry]:
    """Read COCO, TextCaps, an export, a list of articles, one article, or JSON Lines."""
    try:
        text = decode(read_source(table.path, MAX_JSON_BYTES))
        document = json.loads(text, parse_int=_integer)
    except BadInput as error:
        raise BadInput(f"{table.path}: {error}") from None
    except (json.JSONDecodeError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":
            yield from scan_table(table, json_lines(table), in_folder)
            return
        names = (f'"{name}"' for name in ("text", "content", "body", "html", "caption"))
        failure = PartlyRead if any(name in text[:10_000] for name in names) else BadInput
        raise failure(f"{table.path}: it is not valid JSON: {error}") from None
    del text
    if is_captioned(document):
        yield from scan_captioned(table, document)
        return
    lists = _article_lists(document, table)
    if not lists and in_folder and not _has_prose_records(document):
        raise NoArticles("JSON files that hold no articles")
    # Read as it is, each record says what is wrong with it.
    lists = lists or {"": _longest_list(document)}
    for name, records in lists.items():
        records = with_featured_media(records, table.path)
        part = replace(table, split=name if name.lower() in SPLIT_NAMES else table.split)
        label = f"{name} item".strip()
        numbered = ((f"{label} {number}", record) for number, record in enumerate(records, 1))
        yield from scan_table(part, numbered, in_folder)


def opens_with_list(path: Path) -> bool:
    """Tell a list of objects that was saved under the suffix of JSON Lines."""
    with suppress(OSError, EOFError, zlib.error), open_bytes(path) as file:
        return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{", file.read(100)))
    return False  # Reading it will say what is wrong.


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) < _LONGEST_NUMBER else digits


def _article_lists(document: Any, table: Table) -> dict[str, list[Any]]:
    """Return the lists of articles in a document, by the keys that hold them."""
    if isinstance(document, list):
        if document and all(isinstance(page, list) for page in document):  # pages of an API
            document = [record for page in document for record in page]
        if _are_articles(document, table, images_suffice=True):
            return {"": document}
    elif isinstance(document, dict):
        rows = _rows_of_columns(document, table) or [document]
        wraps_list = any(_are_articles(document.get(name), table) for name in _LIST_NAMES)
        if _are_articles(rows, table) and not (wraps_list and rows == [document]):
            return {"": rows}
    found = dict(_wrapped_lists(document, table, 0))
    named = {name: found[name] for name in found if name.lower() in (*_LIST_NAMES, *SPLIT_NAMES)}
    lists = named or {name: found[name] for name in found if name.lower() != "comments"}
    for name in found.keys() - lists.keys():
        table.account.leave_out("lists beside the articles", f"{name} in {table.path.name}")
    if not lists and isinstance(document, dict):  # keyed by id
        keyed = [{"id": key} | row for key, row in document.items() if isinstance(row, dict)]
        if len(keyed) == len(document) and _are_articles(keyed, table):
            return {"": keyed}
    return lists


def _wrapped_lists(value: Any, table: Table, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if depth > _DEEPEST_WRAPPER:
        return
    if isinstance(value, list) and len(value) == 1:  # Ghost's "db"
        yield from _wrapped_lists(value[0], table, depth + 1)
    for name, inner in value.items() if isinstance(value, dict) else []:
        if _are_articles(inner, table):
            yield name, _with_ghosts_details(inner, value.get("posts_meta"))
        else:
            yield from _wrapped_lists(inner, table, depth + 1)


def _with_ghosts_details(posts: list[Any], details: Any) -> list[Any]:
    """Join the table in which Ghost keeps a post's description and its cover's alt text."""
    if not isinstance(details, list):
        return posts
    by_post = {str(row.get("post_id")): row for row in details if isinstance(row, dict)}
    wanted = "meta_description", "feature_image_alt"
    return [
        {name: dig(by_post, str(post.get("id")), name) for name in wanted} | post
        if isinstance(post, dict)
        else post
        for post in posts
    ]


def _rows_of_columns(document: Record, table: Table) -> list[Record]:
    """Return the rows of a table that is stored by column, as `datasets` and pandas write it."""
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(rows, list):
        return [
            dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)
        ]
    fields = matching_columns(document, table.columns)
    cells = list(document.values())
    if "text" not in fields:
        return []
    by_row = all(isinstance(cell, dict) and cell.keys() == cells[0].keys() for cell in cells)
    if by_row and "rendered" not in cells[0]:
        return [{name: document[name][row] for name in document} for row in cells[0]]
    lists = {name: cell for name, cell in document.items() if isinstance(cell, list)}
    # One article may have lists of paragraphs and of images, but never one of ids or titles.
    single = [name for field in ("id", "title") for name in fields.get(field, [])]
    lengths = set(map(len, lists.values()))
    if single and lists.keys() >= set(single) and len(lengths) > 1:
        raise BadInput(f"{table.path}: its columns differ in length: {', '.join(lists)[:200]}")
    if len(lengths) == 1 and lists.keys() >= set(single or document):
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return []


def _are_articles(value: Any, table: Table, images_suffice: bool = False) -> bool:
    for record in value[:20] if isinstance(value, list) else []:
        try:
            flat, _ = as_flat_record(record, table.columns)
        except BadInput:
            return True
        if isinstance(flat, dict):
            fields = matching_columns(flat, table.columns)
            text = flat[fields["text"][0]] if "text" in fields else None
            if isinstance(dig(text, 0) or text, str) or (images_suffice and "images" in fields):
                return True
    return False


def _longest_list(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    values = document.values() if isinstance(document, dict) else []
    lists = [value for value in values if isinstance(dig(value, 0), dict) and is_prose(value[0])]
    return max(lists, key=len, default=[document])


def _has_prose_records(document: Any) -> bool:
    """Tell whether it seems to hold articles under names that are not known."""
    records = _longest_list(document)
    return records != [document] and any(map(is_prose, records[:20]))
