"""From Markdown to prose and images, by way of HTML."""

import re
import textwrap
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from standfirst.data.corpora.image_tags import ImageTag, Slot
from standfirst.data.corpora.prose import Figure, Prose, parse_html, read_html
from standfirst.data.corpora.templates import MARKER, QUARTO, Template

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKDOWN = re.compile(
    r"\]\((?:https?:|[/#{]|\S{1,300}\.\w{2,4}[ )])|\n#{1,6} \w|\n```|\n[-=]{4,}\n"
)
_CONTAINER = re.compile(r"<(/?)(?:div|section|figure|ul|ol|table|details|center|blockquote)\b")
_SPAN = re.compile(r"\[([^\[\]]*+)\]\{(?:\.|\w++=)[^{}]*+\}")  # Pandoc's [words]{.class}
_TAG_LINK = "tag:"


@dataclass(frozen=True)
class PostFigure(Figure):
    slot: Slot | None = None  # where its alt text stands in the source


def is_markdown(text: str) -> bool:
    return any(mark in text for mark in ("](", "\n#", "\n`", "\n--", "\n==")) and bool(
        _MARKDOWN.search(text)
    )


def plain_text(markdown: str) -> str:
    """Return the prose alone: no code, link targets or tags, and a blank line between blocks."""
    return "\n\n".join(read_text_as_markdown(markdown).paragraphs)


def read_text_as_markdown(text: str) -> Prose:
    """Read a cell or a text file. Its captions stay in the text: its images may not be taken."""
    return read_markdown(Template(text, ".md"), ".md", keep_captions=True)


def inline_text(markdown: str) -> str:
    """Return the words of one line of Markdown, such as a caption."""
    if not re.search(r"[\\*_`\[<&]", markdown):
        return " ".join(markdown.split())
    return " ".join(read_html(parse_html(_parser(".md").renderInline(markdown))).paragraphs)


def read_markdown(template: Template, kind: str, keep_captions: bool = False) -> Prose:
    """Read a post's body. `kind` is its file's suffix."""
    markup = _SPAN.sub(r"\1", template.markup) if kind in QUARTO else template.markup
    rendered = markup if kind == ".html" else _render(markup, kind, template.tags)
    body = parse_html(MARKER.sub(rf'<img src="{_TAG_LINK}\1">', rendered))
    prose = read_html(body, keep_captions)
    figures = []
    for figure in prose.figures:
        number = figure.links[0].removeprefix(_TAG_LINK)
        if number.isdecimal() and int(number) < len(template.tags):
            figure = _figure(template.tags[int(number)], figure.caption)
        figures.append(figure)
    return Prose(prose.paragraphs, figures, prose.opens_with_headline)


def _figure(tag: ImageTag, printed: str) -> PostFigure:
    alt = inline_text(tag.alt) if tag.alt_is_markdown else " ".join(tag.alt.split())
    return PostFigure(tag.links, alt, printed or inline_text(tag.caption), tag.slot)


def _render(markdown: str, kind: str, tags: list[ImageTag]) -> str:
    """Render to HTML. What is indented inside an HTML element is its content, and no code."""
    parser, references = _parser(kind), dict[str, object]()
    tokens, depth = parser.parse(markdown, references), 0
    for token in tokens:
        if token.type == "code_block" and (depth > 0 or _only_shortcodes(token.content, tags)):
            token.type = "html_block"
            token.content = _parser(".mdx").render(textwrap.dedent(token.content), references)
        for piece in token.children or [token]:
            if piece.type.startswith("html"):
                closings = _CONTAINER.findall(piece.content)
                depth = max(0, depth + closings.count("") - closings.count("/"))
    return str(parser.renderer.render(tokens, parser.options, references))


def _only_shortcodes(block: str, tags: list[ImageTag]) -> bool:
    """Tell an indented gallery from code: shortcodes are expanded before Markdown is read."""
    numbers = map(int, MARKER.findall(block))
    return not MARKER.sub("", block).strip() and all(
        tags[number].is_shortcode for number in numbers
    )


@cache
def _parser(kind: str) -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.admon import admon_plugin
    from mdit_py_plugins.footnote import footnote_plugin

    parser = MarkdownIt("commonmark", {"maxNesting": 30}).enable("table")
    parser.use(footnote_plugin).use(admon_plugin)
    return parser.disable("code") if kind == ".mdx" else parser
