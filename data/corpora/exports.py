"""Records as content management systems write them in JSON, made flat like any table's row."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any

from standfirst.data.corpora.columns import map_columns, matching_columns
from standfirst.data.corpora.entry import read_source
from standfirst.data.errors import BadInput
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.keys import stamp

Record = dict[str, Any]
_ENVELOPES = "attributes", "fields", "node", "row", "_source"  # Strapi's, Contentful's and others'
_CUT_BY_A_PROGRAM = {"summary_origin": "metadata"}


def as_flat_record(record: object, columns: Columns) -> tuple[object, Record]:
    """Return the record under plain names, and what its kind adds to its cells."""
    if not isinstance(record, dict):
        return record, {}
    for envelope in _ENVELOPES:
        if isinstance(record.get(envelope), dict) and not has_text(record, columns):
            record = record | record[envelope]
            del record[envelope]
    record = record | _nested_values(record, columns)
    if isinstance(record.get("content"), dict) and {"rendered", "raw"} & record["content"].keys():
        return _wordpress(record), _CUT_BY_A_PROGRAM
    if {"html", "lexical", "mobiledoc"} & record.keys() and "feature_image" in record:
        return _ghost(record), _CUT_BY_A_PROGRAM
    return record, {}


def has_text(record: Record, columns: Columns) -> bool:
    try:
        return "text" in map_columns(tuple(record), columns, whole=False)
    except BadInput:
        return "text" in matching_columns(record, columns)


def dig(value: Any, *way: str | int) -> Any:
    """Return what lies at the end of a way through dictionaries and lists, or None."""
    for step in way:
        if isinstance(value, list) and str(step).isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def with_featured_media(posts: list[Any], path: Path) -> list[Any]:
    """Embed WordPress's featured images from `/wp/v2/media`, saved as `media*.json` beside."""
    if not any(dig(post, "featured_media") and not dig(post, "_embedded") for post in posts):
        return posts
    media = _saved_media(
        tuple((file, stamp(file)) for file in sorted(path.parent.glob("media*.json")))
    )
    media = media | {
        str(item["id"]): item for item in posts if dig(item, "source_url") and "id" in item
    }
    embedded = []
    for post in posts:
        if item := media.get(str(dig(post, "featured_media"))):
            post = {"_embedded": {"wp:featuredmedia": [item]}} | post
        embedded.append(post)
    return embedded


@lru_cache(maxsize=1)
def _saved_media(files: tuple[tuple[Path, object], ...]) -> dict[str, Record]:
    media = {}
    for file, _ in files:
        with suppress(BadInput, ValueError, TypeError):  # The scan of that file reports it.
            for item in json.loads(read_source(file)):
                media[str(dig(item, "id"))] = {
                    name: dig(item, name) for name in ("source_url", "alt_text")
                }
    return media


def _nested_values(record: Record, columns: Columns) -> Record:
    """Return the values that settings such as `columns.text=body.value` name."""
    values = {name: dig(record, *name.split(".")) for _, name in columns if "." in name}
    return {name: value for name, value in values.items() if value is not None}


def _wordpress(post: Record) -> Record:
    """Flatten a post of the REST API, whose featured image comes with `?_embed`."""
    flat = dict(post)
    for name in "title", "content", "excerpt", "guid":
        if isinstance(cell := post.get(name), dict):
            flat[name] = cell.get("rendered") or cell.get("raw")
    media = dig(post, "_embedded", "wp:featuredmedia", 0)
    link = dig(media, "source_url") or post.get("jetpack_featured_media_url")
    link = link or dig(post, "yoast_head_json", "og_image", 0, "url")
    if post.get("featured_media") and not link:
        link = f"media {post['featured_media']}, for which the export needs ?_embed"
    flat["gold_images"] = [{"url": link, "alt": dig(media, "alt_text")}] if link else []
    return flat


def _ghost(post: Record) -> Record:
    """Flatten a post of Ghost. Its `excerpt` may be only the text's opening."""
    used = "html plaintext lexical mobiledoc excerpt feature_image feature_image_alt".split()
    flat = {name: cell for name, cell in post.items() if name not in used}
    flat["text"] = post.get("html") or _editor_html(post) or post.get("plaintext")
    flat["summary"] = flat.pop("custom_excerpt", None) or flat.pop("meta_description", None)
    link, alt = post["feature_image"], post.get("feature_image_alt")
    flat["gold_images"] = [{"url": link, "alt": alt}] if link else []
    return flat


def _editor_html(post: Record) -> str:
    """Return the HTML of a post that has only the state of one of Ghost's two editors."""
    try:
        if post.get("lexical"):
            return "".join(_lexical(json.loads(post["lexical"])["root"]))
        if post.get("mobiledoc"):
            return "".join(_mobiledoc(json.loads(post["mobiledoc"])))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput("it has no html, and its editor's document cannot be read") from None
    return ""


def _lexical(node: Record) -> Iterator[str]:
    if "children" in node:
        tag = "span" if node.get("type") == "link" else "p"
        yield f"<{tag}>"
        for child in node["children"]:
            yield from _lexical(child)
        yield f"</{tag}>"
    elif node.get("type") == "linebreak":
        yield " "
    else:
        yield escape(node.get("text", "")) + _card(node.get("type"), node)


def _mobiledoc(document: Record) -> Iterator[str]:
    for kind, *section in document["sections"]:
        if kind == 10:
            yield _card(*document["cards"][section[0]])
        paragraphs = {1: section[1:2], 3: dig(section, 1)}.get(kind, [])  # text, or a list's items
        for markers in paragraphs:
            words = (marker[3] if marker[0] == 0 else " " for marker in markers)
            yield f"<p>{escape(''.join(words))}</p>"


def _card(kind: object, card: Record) -> str:
    from markdown_it import MarkdownIt

    if kind == "gallery":
        return "".join(_card("image", image) for image in card.get("images", []))
    if kind == "image":
        image = f'<img src="{escape(card["src"])}" alt="{escape(card.get("alt") or "")}">'
        return f"<figure>{image}<figcaption>{card.get('caption') or ''}</figcaption></figure>"
    if "markdown" in card:
        return str(MarkdownIt().render(card["markdown"]))
    return f"<div>{card['html']}</div>" if kind == "html" else ""
