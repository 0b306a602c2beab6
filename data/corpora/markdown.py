"""Markdown files with YAML or TOML front matter, and Markdown inside a table's cells."""

import html
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from standfirst.data.corpora.entry import Draft, read_text
from standfirst.data.corpora.links import linked_image
from standfirst.data.errors import BadInput, one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_MARKDOWN = re.compile(
    r"\]\((?:https?:|[/#{]|\S{1,300}\.\w{2,4}[ )])|\n#{1,6} \w|\n```|\n[-=]{4,}\n"
)
_TEMPLATE_ROOT = re.compile(r"\{\{\s*site\.(?:base)?url\s*\}\}")
_TEMPLATE = re.compile(r"\{%[^{}]*%\}|\{\{[^{}]*\}\}")
_TAG = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def is_markdown(text: str) -> bool:
    return any(mark in text for mark in ("](", "\n#", "\n`", "\n--", "\n==")) and bool(
        _MARKDOWN.search(text)
    )


def plain_text(markdown: str) -> str:
    """The prose alone: no code blocks, link targets or tags, and a blank line between blocks."""
    return "\n\n".join(_blocks(_parse(markdown)))


def read_markdown(path: Path, root: Path, article_id: str) -> Draft:
    fields, body = _front_matter(read_text(path))

    def field(*names: str) -> str:
        value = next((fields[name] for name in names if fields.get(name)), "")
        if isinstance(value, dict):
            value = value.get("path") or value.get("src") or value.get("image") or ""
        values = value if isinstance(value, list) else [value]
        return "\n".join(str(one) for one in values if not isinstance(one, list | dict))

    tokens, title = _parse(body), field("title", "headline")
    if not title and tokens and tokens[0].tag == "h1":
        title, tokens = " ".join(_blocks(tokens[:3])), tokens[3:]
    images = [linked_image(link, caption, path, root) for link, caption in _image_links(tokens)]
    gold = []
    if link := field("image", "cover", "hero", "featured_image", "lead_image"):
        lead = linked_image(link, field("image_alt"), path, root)
        same = [image for image in images if image.path and image.path == lead.path]
        images = images if same else [lead, *images]
        gold = [(same or [lead])[0].name]
    return Draft(
        id=article_id,
        title=title,
        text="\n\n".join(_blocks(tokens)),
        summary=list(_blocks(_parse(field("summary", "excerpt", "standfirst", "description")))),
        images=images,
        gold_images=gold,
        split=field("split"),
    )


def _front_matter(source: str) -> tuple[dict[str, Any], str]:
    import yaml

    if not (found := _FRONT_MATTER.match(source)):
        return {}, source
    try:
        fields = yaml.safe_load(found[2]) if found[1] == "---" else tomllib.loads(found[2])
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"its front matter is not valid: {one_line(error)}") from None
    if not isinstance(fields, dict | None):  # Prose between two rules.
        return {}, source
    return {str(key).lower(): value for key, value in (fields or {}).items()}, source[found.end() :]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")


def _parse(markdown: str) -> list["Token"]:
    return _parser().parse(_TEMPLATE.sub("", _TEMPLATE_ROOT.sub("", markdown)))


def _blocks(tokens: list["Token"]) -> Iterator[str]:
    for token in tokens:
        pieces = [html.unescape(_TAG.sub(" ", token.content))] if token.type == "html_block" else []
        for child in token.children or []:
            if child.type in ("text", "code_inline"):
                pieces.append(child.content)
            elif child.type.endswith("break"):
                pieces.append(" ")
        if block := " ".join("".join(pieces).split()):
            yield block


def _image_links(tokens: list["Token"]) -> Iterator[tuple[str, str]]:
    import lxml.html

    for token in (child for block in tokens for child in block.children or [block]):
        if token.type == "image":
            yield unquote(str(token.attrs["src"])), str(token.attrs.get("title") or token.content)
        elif token.type.startswith("html") and "<img" in token.content.lower():
            for image in lxml.html.fragment_fromstring(token.content, True).iter("img"):
                if image.get("src"):
                    yield image.get("src"), image.get("alt", "")
