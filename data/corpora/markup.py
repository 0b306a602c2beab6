"""The markup in a cell or a feed's entry: HTML as WordPress stores it, Markdown, or none."""

import html
import re
from html.entities import html5

from standfirst.data.corpora.entry import check_length
from standfirst.data.corpora.markdown import is_markdown, read_text_as_markdown
from standfirst.data.corpora.prose import Prose, element_links, parse_html, read_html
from standfirst.data.corpora.templates import Template

_HTML = re.compile(
    r"</(?:p|div|h[1-6]|li|a|em|strong|span|b|i|u|figure|blockquote|td|pre|sup)>"
    r"""|<br ?/?>|<img\s[^<>]{0,2000}?src=["']|<!-- wp:|\A\s*+<(?:p|div)\b|\[/caption\]""",
    re.IGNORECASE,
)
_OPENS_WITH_BLOCK = re.compile(r"\s*+<(?:p|div|figure|h\d|!--)[\s>]", re.IGNORECASE)
_CAPTION = re.compile(
    r"\[caption\b[^\[\]]*+\]((?:<a\b[^<>]*+>)?\s*+<img\b[^<>]*+>\s*+(?:</a>)?)"
    r"((?:[^\[]++|\[(?!/?caption))*+)\[/caption\]"
)
_EMBEDDED = re.compile(
    r"\[(embed|code|sourcecode|video|audio)\b[^\[\]]*+\](?:[^\[]++|\[(?!/?\1\b))*+\[/\1\]"
)
_SHORTCODE = re.compile(
    r"\[(?:/[a-z][\w-]*+|[a-z][\w-]*+\s++[\w-]++=[^\[\]]*+|gallery|[a-z]++_\w++)\]"
)


def is_html(text: str) -> bool:
    """Tell HTML from prose, and from Markdown that has a few tags in it."""
    if not _HTML.search(text):
        return False
    # Code in a <pre> may look like Markdown's headings and rules, but hardly like its links.
    is_enclosed = _OPENS_WITH_BLOCK.match(text) and text.rstrip().endswith(">")
    return "<!-- wp:" in text or bool(is_enclosed and "](" not in text) or not is_markdown(text)


def read_markup(text: str) -> Prose | None:
    """Return the prose and the images of HTML or Markdown; None for plain text."""
    if is_html(text):
        return read_html(parse_html(_without_shortcodes(text)))
    check_length(len(text))
    return read_text_as_markdown(text) if is_markdown(text) else None


def as_plain_text(text: str) -> str:
    prose = read_markup(text)
    return "\n\n".join(prose.paragraphs) if prose else without_entities(text)


def possible_links(text: str) -> list[str]:
    """Return every link to an image that `read_markup` may find, and do little else."""
    if re.search("(?i)<img", text) and is_html(text):
        return [link for image in parse_html(text).iter("img") for link in element_links(image)]
    if ("![" in text or "<img" in text or "{" in text) and is_markdown(text):
        return [link for tag in Template(text, ".md").tags for link in tag.links]
    return []


def without_entities(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        return html.unescape(found[0]) if found[0][1] == "#" else html5.get(found[0][1:], found[0])

    return re.sub(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|\w{2,30});", character, text)


def _without_shortcodes(markup: str) -> str:
    """Do what WordPress does before it shows a post: captions, embeds and paragraphs."""
    if "[" in markup:
        markup = _CAPTION.sub(r"<figure>\1<figcaption>\2</figcaption></figure>", markup)
        markup = _SHORTCODE.sub("", _EMBEDDED.sub("", markup))
    # The classic editor leaves a blank line for each paragraph. One inside a tag is none.
    return re.sub(r"\n[ \t\r]*+\n(?![^<>]{0,500}+>)", "<hr>", markup)
