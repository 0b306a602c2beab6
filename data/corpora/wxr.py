"""WordPress's export file, read as a stream: it may hold a hundred thousand posts."""

import gzip
import re
import zlib
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from standfirst.data.corpora.entry import MAX_SOURCE_BYTES, Entry
from standfirst.data.corpora.rows import Table
from standfirst.data.errors import BadInput, PartlyRead, one_line
from standfirst.data.files import open_text

_Item = dict[str, str]
_Attachments = dict[str, tuple[str, str]]  # link and alt text, by id
# WordPress copies these from posts into the export, though XML forbids them.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GALLERY = re.compile(r"""\[gallery\b[^\[\]]*?\bids=["']([\d, ]*+)["'][^\[\]]*+\]""")
_DETAILS = {"_thumbnail_id", "_wp_attachment_image_alt", "_yoast_wpseo_metadesc"}
_BLOCK = 1 << 16  # characters


def scan_wxr(table: Table) -> Iterator[Entry]:
    attachments = {
        item.get("post_id", ""): (item["attachment_url"], item.get("_wp_attachment_image_alt", ""))
        for item in _items(table.path)
        if item.get("attachment_url")
    }
    for number, item in enumerate(_items(table.path), start=1):
        kind = {"post_type": item.get("post_type"), "status": item.get("status")}
        if not table.leaves_out(f"item {number}", kind):
            yield table.entry(f"item {number}", _cells(item, attachments))


def _cells(item: _Item, attachments: _Attachments) -> dict[str, Any]:
    def gallery(found: re.Match[str]) -> str:
        images = (_attachment(number, attachments) for number in re.findall(r"\d+", found[1]))
        return "".join(f'<img src="{escape(link)}" alt="{escape(alt)}">' for link, alt in images)

    gold = []
    if item.get("_thumbnail_id", "0").strip("0-"):
        link, alt = _attachment(item["_thumbnail_id"], attachments)
        gold.append({"url": link, "alt": alt})
    return {
        "id": item.get("post_id") or item.get("link"),
        "title": item.get("title"),
        # It is HTML even where it has no tag, and never Markdown.
        "text": f"<div>{_GALLERY.sub(gallery, item.get('content', ''))}</div>",
        "summary": item.get("excerpt") or item.get("_yoast_wpseo_metadesc"),
        "summary_origin": "metadata",
        "gold_images": gold,
    }


def _attachment(number: str, attachments: _Attachments) -> tuple[str, str]:
    return attachments.get(number, (f"attachment {number}, which is not in the export", ""))


def _items(path: Path) -> Iterator[_Item]:
    from lxml import etree

    parser = etree.XMLPullParser(
        tag="item", resolve_entities=False, load_dtd=False, no_network=True, huge_tree=True
    )
    try:
        with open_text(path) as file:
            # The text is decoded already, and plug-ins leave blank lines before the declaration.
            block = re.sub(r"\A\s*(?:<\?xml[^<>]*>)?", "", file.read(_BLOCK))
            since_last_item = 0
            while block:
                parser.feed(_CONTROL.sub(" ", block))
                since_last_item += len(block)
                for _, element in parser.read_events():
                    yield _fields(element)
                    since_last_item = 0
                    while element.getprevious() is not None:
                        del element.getparent()[0]
                    element.clear()
                if since_last_item > MAX_SOURCE_BYTES:
                    limit = MAX_SOURCE_BYTES >> 20
                    raise BadInput(f"a post is longer than the limit of {limit} MB")
                block = file.read(_BLOCK)
            parser.close()
    except (etree.XMLSyntaxError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise PartlyRead(f"{path}: it is not whole, valid XML: {one_line(error)}") from None
    except BadInput as error:
        raise PartlyRead(f"{path}: {error}") from None


def _fields(element: Any) -> _Item:
    fields = {}
    for child in element.iterchildren("*"):
        space, _, name = child.tag.rpartition("}")
        if name == "postmeta":
            if (key := child.findtext("{*}meta_key")) in _DETAILS:
                fields[key] = child.findtext("{*}meta_value", "").strip()
        elif name == "encoded":
            fields["excerpt" if "excerpt" in space else "content"] = child.text or ""
        else:
            fields.setdefault(name, (child.text or "").strip())
    return fields
