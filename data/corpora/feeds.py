"""XML exports: WordPress's WXR, and RSS and Atom feeds. No entity is ever expanded or fetched."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from html import escape
from typing import Any

from standfirst.data.corpora.entry import MAX_SOURCE_BYTES, Entry, read_source
from standfirst.data.corpora.markup import is_html
from standfirst.data.corpora.rows import Table
from standfirst.data.corpora.wxr import scan_wxr
from standfirst.data.errors import BadInput, NoArticles, PartlyRead
from standfirst.data.files import open_bytes

FEED_SUFFIXES = {".xml", ".wxr", ".rss", ".atom"}
_ROOT = re.compile(rb"<(rss|feed|rdf:RDF)[\s>]")
_END = re.compile(rb"</(?:rss|feed|rdf:RDF)\s*>")
_HEAD_BYTES = 1 << 16


def scan_xml(table: Table) -> Iterator[Entry]:
    try:
        with open_bytes(table.path) as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # The markup of UTF-16 is then ASCII.
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise PartlyRead(f"{table.path}: it is damaged: {error}") from None
    if not (root := _ROOT.search(head)):
        raise NoArticles("XML files that are no feed or export")
    if b"<!ENTITY" in head[: root.start()].upper():
        raise BadInput(f"{table.path}: it declares XML entities, which are never expanded")
    return scan_wxr(table) if b"wordpress.org/export/" in head else _scan_feed(table)


def _scan_feed(table: Table) -> Iterator[Entry]:
    import feedparser

    try:
        content = read_source(table.path, MAX_SOURCE_BYTES)
    except BadInput as error:
        raise BadInput(f"{table.path}: {error}") from None
    if not _END.search(content[-_HEAD_BYTES:].replace(b"\0", b"")):
        raise PartlyRead(f"{table.path}: the feed breaks off before its end")
    # A stream, since feedparser would fetch a string that looks like a URL.
    feed = feedparser.parse(io.BytesIO(content), sanitize_html=False, resolve_relative_uris=False)
    if not feed.entries and feed.bozo:
        raise BadInput(f"{table.path}: it is no feed that can be read: {feed.bozo_exception}")
    for number, item in enumerate(feed.entries, start=1):
        kinds = [tag.term for tag in item.get("tags", []) if (tag.scheme or "").endswith("#kind")]
        if kinds and not kinds[0].endswith(("#post", "#page")):  # Blogger's export
            table.account.leave_out("comments and settings", f"{table.path.name}, item {number}")
        else:
            yield table.entry(f"item {number}", _cells(item))


def _cells(item: Any) -> dict[str, Any]:
    """Return an entry's cells. With no content of its own, its summary is the text."""
    contents = sorted(item.get("content", []), key=lambda content: -len(content.value))
    summary = item.get("summary_detail")
    text = contents[0] if contents else summary
    enclosed = [link for link in item.get("links", []) if link.get("rel") == "enclosure"]
    pictures = [
        medium.get("url") or medium.get("href")
        for medium in [*item.get("media_content", []), *enclosed]
        if (medium.get("medium") or medium.get("type") or "image").startswith("image")
    ]
    pictures = pictures or [medium.get("url") for medium in item.get("media_thumbnail", [])[:1]]
    # WordPress attaches its author's avatar, and every image of the post.
    pictures = [link for link in dict.fromkeys(pictures) if link and "gravatar.com" not in link]
    cells = {
        "id": item.get("id") or item.get("link"),
        "title": item.get("title"),
        "text": _markup(text),
        "summary": _markup(summary) if contents else "",
        "summary_origin": "metadata",
    }
    return cells | {"gold_images" if len(pictures) == 1 else "images": pictures}


def _markup(detail: Any) -> str:
    if not detail:
        return ""
    is_literal = detail.type == "text/plain" and is_html(detail.value)
    return f"<div>{escape(detail.value)}</div>" if is_literal else str(detail.value)
