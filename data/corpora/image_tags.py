"""Images as posts write them: in Markdown, HTML, components, shortcodes and Liquid tags.

Each tag knows where its alt text stands in the source, or would stand, so that it can be filled in.
"""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from standfirst.data.corpora.entry import IMAGE_SUFFIXES, URL, plain_name
from standfirst.data.corpora.prose import LINK_ATTRIBUTES, image_links

Syntax = Literal["markdown", "pandoc", "html", "jsx", "hugo", "liquid", "zola"]
TEMPLATE = r"\{\{[^{}]*+\}\}|\{%[^{}]++(?<=%)\}"
BRACES = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
ESCAPED_STRING = r'"(?:[^"\\]++|\\.)*+"'
HTML_VALUE = (
    rf"""(?:"(?:{TEMPLATE}|[^"{{]++|\{{)*+"|'(?:{TEMPLATE}|[^'{{]++|\{{)*+'"""
    rf"""|(?:{BRACES}|[^\s"'<>{{}}/]++|/(?!>))++)"""
)
_VALUES = {
    "html": HTML_VALUE,
    "jsx": HTML_VALUE,
    "pandoc": rf"{ESCAPED_STRING}|'[^']*+'|[^\s}}]++",
    "hugo": rf"{ESCAPED_STRING}|`[^`]*+`|[^\s]++",
    "liquid": rf"""{ESCAPED_STRING}|'[^']*+'|(?:{TEMPLATE}|[^\s,"'\[\]])++""",
    "zola": r""""[^"]*+"|'[^']*+'|`[^`]*+`|[^\s,()"'\[\]]++""",
}
_ARGUMENTS = {
    syntax: re.compile(rf"(?:([\w:.-]++)\s*+(?:=|:(?=\s))\s*+)?({value})", re.DOTALL)
    for syntax, value in _VALUES.items()
}
_PICTURE = re.compile(
    rf"(?:{'|'.join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))}|\.svg)(?:[?#]\S*)?$",
    re.IGNORECASE,
)
_IMAGE_NAME = re.compile(r"img|image|figure|picture|photo", re.IGNORECASE)
_NO_IMAGE_TAGS = frozenset("link ref relref asset_path asset_link static get_url if elsif".split())
_SOURCES = {"src", "image", "img", "imagepath", "path", "file", "url", "source", "name"}
_NO_SOURCES = re.compile(r"alt|title|caption|link|href|poster|thumb|icon|avatar|logo|placeholder")
_ALTS = {"alt", "alttext", "figalt", "imagealt", "imgalt"}
_CAPTIONS = ["caption", "figcaption", "description", "title"]
_QUOTED = re.compile(r"""(["'`])(.*?)\1""")
_STRING_OR_NAME = re.compile(r"""("[^"]*+"|'[^']*+'|`[^`]*+`)|([\w.]++)(?!\s*:)""")
_LIST_SEPARATOR = re.compile(r"(?i)(?:(?<=\.(?:jpg|png|gif))|(?<=\.(?:jpeg|webp)))[\s,;|]++")


@dataclass(frozen=True)
class Slot:
    """`source[start:end]` gives way to `before`, the alt text in this syntax, and `after`."""

    syntax: Syntax
    start: int
    end: int
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class ImageTag:
    links: list[str]  # of one picture, the best first
    alt: str = ""
    caption: str = ""  # in Markdown
    slot: Slot | None = None
    alt_is_markdown: bool = False
    is_shortcode: bool = False


@dataclass(frozen=True)
class _Argument:
    name: str  # empty for one that is given by position
    value: str
    start: int  # of the value, with its quotes
    end: int
    is_expression: bool


def is_picture(link: str) -> bool:
    return bool(_PICTURE.search(link[-500:]))


def without_templates(link: str, variables: Mapping[str, str]) -> str:
    """Return the path in `{{ site.baseurl }}/a.jpg` or `{{ "/a.jpg" | relative_url }}`."""

    def value(found: re.Match[str]) -> str:
        words = found[0].strip("{}<>%- ").split() or [""]
        if found[0].startswith(("{%", "{{<")) and len(words) == 2:  # {% link assets/a.jpg %}
            return words[1].strip("\"'")
        strings = [string for _, string in _QUOTED.findall(found[0])]
        if re.search(
            r"\|\s*+(?!append|prepend)\w+:", found[0]
        ):  # A filter's arguments are no path.
            strings = strings[:1] if words[0].startswith(("'", '"')) else []
        pieces = [variables.get(words[0], ""), *strings]
        return "".join(reversed(pieces) if "prepend" in found[0] else pieces)

    return re.sub(r"^//+(?=[\w-]+/)", "/", re.sub(TEMPLATE, value, link)) if "{" in link else link


def markdown_image(found: re.Match[str], link: str, title: str, quarto: bool) -> ImageTag:
    """Return the tag for `![text](link "title"){attributes}`."""
    text, source = found["text"], found.string
    arguments = []
    if found["attributes"]:
        start, end = found.span("attributes")
        arguments = _arguments(source, start + 1, end - 1, "pandoc")
    alt = next((argument for argument in arguments if argument.name in _ALTS), None)
    if not quarto and not (alt and alt.value):
        return ImageTag([link], text, title, Slot("markdown", *found.span("text")), True)
    # Quarto prints the text in brackets as a caption.
    if alt:
        slot = Slot("pandoc", alt.start, alt.end)
    elif found["attributes"]:
        end = found.end() - 1
        slot = Slot("pandoc", end, end, " fig-alt=" if source[end - 1].strip("{ ") else "fig-alt=")
    else:
        slot = Slot("pandoc", found.end(), found.end(), "{fig-alt=", "}")
    return ImageTag([link], alt.value if alt else "", text or title, slot)


def named_images(
    found: re.Match[str], syntax: Syntax, variables: Mapping[str, str]
) -> list[ImageTag]:
    """Return the images of an element or a shortcode, whatever it is called."""
    name = found["name"]
    if name.lower() in _NO_IMAGE_TAGS:
        return []
    arguments = _arguments(found.string, *found.span("arguments"), syntax)
    named = {argument.name: argument for argument in reversed(arguments)}
    pictures = _pictures(name, arguments, variables)
    if len(pictures) != 1:
        return [ImageTag(links) for _, links in pictures]
    ((picture, links),) = pictures
    caption = next((named[key].value for key in _CAPTIONS if key in named), "")
    later = [
        argument for argument in arguments if not argument.name and argument.start > picture.end
    ]
    alt = next((argument for argument in arguments if argument.name in _ALTS), None)
    if not alt and not picture.name and later and found.string[later[0].start] in "\"'":
        alt = later[0]  # {% image "a.jpg", "Alt" %}
    if alt and alt.is_expression:  # The site works it out, so it is not empty.
        return [ImageTag(links, variables.get(alt.value, alt.value), caption)]
    if alt:
        before = "=" if alt.start == alt.end else ""  # <img alt>
        return [ImageTag(links, alt.value, caption, Slot(syntax, alt.start, alt.end, before))]
    if not picture.name:  # {% asset_img a.jpg A title %}
        if name == "asset_img":
            caption = " ".join(word.value for word in later if not word.value.isdecimal())
        return [ImageTag(links, "", caption)]
    end = picture.end
    uses_commas = syntax == "zola" or (syntax == "liquid" and _has_commas(found, arguments))
    uses_colons = found.string[picture.start - 2 : picture.start] == ": "
    before = (", " if uses_commas else " ") + ("alt: " if uses_colons else "alt=")
    return [ImageTag(links, "", caption, Slot(syntax, end, end, before))]


def _has_commas(found: re.Match[str], arguments: list[_Argument]) -> bool:
    return any(found.string[argument.end] == "," for argument in arguments)


def _pictures(
    tag: str, arguments: list[_Argument], variables: Mapping[str, str]
) -> list[tuple[_Argument, list[str]]]:
    """Return the arguments that name pictures, each with its links."""
    if tag.lower() == "img":
        links = {one.name: link for one in arguments for link in _links(one, variables)[:1]}
        spelled = {name: links.get(plain_name(name), "") for name in LINK_ATTRIBUTES}
        source = next((one for one in arguments if one.name in ("src", "datasrc", "srcset")), None)
        if source and (candidates := image_links(spelled)):
            return [(source, candidates)]
    pictures: dict[str, _Argument] = {}
    for argument in arguments:
        if not _NO_SOURCES.search(argument.name):
            for link in filter(is_picture, _links(argument, variables)):
                for member in _LIST_SEPARATOR.split(link):
                    pictures.setdefault(member, argument)
    if not pictures and _IMAGE_NAME.search(tag):  # Its link may have no suffix.
        for argument in (one for one in arguments if one.name in _SOURCES):
            return [(argument, [link]) for link in _links(argument, variables) if link]
    return [(argument, [link]) for link, argument in pictures.items()]


def _links(argument: _Argument, variables: Mapping[str, str]) -> list[str]:
    """Return the links in text, or in code such as `hero.src` or `[require("./a.png"), b]`."""
    if not argument.is_expression:
        return [without_templates(argument.value, variables)]
    links = []
    for string, name in _STRING_OR_NAME.findall(argument.value):
        link = re.sub(r"\$\{[^{}]*\}", "", string[1:-1])
        link = link or variables.get(name.removesuffix(".src"), "")
        if is_picture(link) or URL.match(link):
            links.append(link)
    return links


def _arguments(source: str, start: int, end: int, syntax: Syntax) -> list[_Argument]:
    arguments = []
    for found in _ARGUMENTS[syntax].finditer(source, start, end):
        name, written = plain_name(found[1] or ""), found[2]
        if syntax in ("html", "jsx") and not name:  # an attribute with no value
            arguments.append(_Argument(plain_name(written), "", found.end(), found.end(), False))
        else:
            value, is_expression = _unquoted(written, syntax)
            arguments.append(_Argument(name, value, *found.span(2), is_expression))
    return arguments


def _unquoted(written: str, syntax: Syntax) -> tuple[str, bool]:
    """Return an argument's value, and whether that is code and not text."""
    if syntax in ("html", "jsx") and written[0] == "{" and written[1:2] not in "{%":
        code = written[1:-1].strip()
        literal = _QUOTED.fullmatch(code)
        return (literal[2], False) if literal and "${" not in code else (code, True)
    if len(written) < 2 or written[0] not in "\"'`" or written[-1] != written[0]:
        is_variable = syntax == "liquid" and written.startswith(("page.", "site."))
        return written, is_variable
    value = written[1:-1]
    if syntax == "pandoc":
        return re.sub(
            r"\\(\W)|&#?\w+;", lambda found: found[1] or html.unescape(found[0]), value
        ), False
    if syntax in ("hugo", "liquid") and written[0] == '"':
        value = value.replace('\\"', '"')
    if syntax in ("html", "jsx", "liquid"):
        value = re.sub(r"&#?\w+;", lambda found: html.unescape(found[0]), value)
    return value, False
