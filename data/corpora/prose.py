"""The one path from HTML to prose and figures, for pages, Markdown, cells and feeds."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from standfirst.data.corpora.entry import ImageRef
from standfirst.data.errors import BadInput
from standfirst.data.images import image_size

Element = Any  # lxml.html.HtmlElement
MAX_ELEMENTS = 100_000
_BLOCKS = frozenset(
    "p div section article header footer main aside nav h1 h2 h3 h4 h5 h6 ul ol li dl dt dd table "
    "caption tr td th blockquote figure figcaption details summary center address hr pre".split()
)
NO_PROSE = frozenset(
    "script style pre template title svg iframe object video audio canvas button select "
    "textarea".split()
)
_NO_PROSE_CLASS = re.compile(r"footnote-(?:back)?ref|kg-bookmark-card|screen-reader-text|more-link")
_CAPTION = (
    ".//figcaption | .//*[contains(@class, 'caption') or contains(@class, 'Caption')][not(.//img)]"
)
_CAPTION_LEVELS = 6  # of elements around an image
_LAZY = "data-src data-lazy-src data-original data-lazy data-original-src data-url".split()
_SOURCE_SETS = ["data-srcset", "data-lazy-srcset", "srcset"]
LINK_ATTRIBUTES = [*_LAZY, "src", *_SOURCE_SETS]
_SET_MEMBER = re.compile(r"[\s,]*+(\S+?)(?:,(?=\s)|\s++(?:(\d{1,6}(?:\.\d+)?)[wx])?|,?$)")
_PLACEHOLDER = re.compile(
    r"(?:^|[/_.-])(?:spacer|blank|placeholder|pixel|1x1|transparent|lazy|loading|lqip)[^/]{0,30}$",
    re.IGNORECASE,
)
_SHORTEST_INLINE = 2000  # A shorter data: link is the placeholder of a lazily loaded image.
_LARGEST_ICON = 32  # pixels


@dataclass(frozen=True)
class Figure:
    """An image in markup. Its links are those of one picture, the best first."""

    links: list[str]
    alt: str
    caption: str


@dataclass(frozen=True)
class Prose:
    paragraphs: list[str]
    figures: list[Figure]
    opens_with_headline: bool = False


def parse_html(markup: str) -> Element:
    """Parse a fragment or a page, and return an element that holds it all."""
    import lxml.html

    if markup.count("<") > 2 * MAX_ELEMENTS:
        raise BadInput(f"it has more than the limit of {MAX_ELEMENTS:,} elements")
    markup = re.sub(r"(?i)</(?:body|html)\s*>", "", markup)  # The parser would stop there.
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    content = f"<html><body>{markup}".encode(errors="replace")
    tree = lxml.html.document_fromstring(content, parser)
    if parser.error_log.filter_from_fatals():
        raise BadInput("its HTML is nested too deeply to be read whole")
    return next(tree.iter("body"), tree)


def read_html(body: Element, keep_captions: bool = False) -> Prose:
    """Return the text without code and captions, a block a paragraph, and the images."""
    from lxml.etree import iterwalk

    captions = printed_captions(body)
    apart = set() if keep_captions else set(captions.values())
    paragraphs: list[str] = []
    pieces: list[str] = []
    figures = []
    opens_with_headline = False
    walker = iterwalk(body, events=("start", "end"))
    for event, element in walker:
        if element.tag in _BLOCKS or element is body:
            if paragraph := " ".join("".join(pieces).split()):
                opens_with_headline |= not paragraphs and (event, element.tag) == ("end", "h1")
                paragraphs.append(paragraph)
            pieces.clear()
        if event == "end":
            pieces.append(element.tail or "")
        elif _is_no_prose(element) or element in apart:
            walker.skip_subtree()
        elif element.tag == "img":
            figures.append(figure_of(element, captions))
        elif element.tag != "noscript":
            pieces.append((" " if element.tag == "br" else "") + (element.text or ""))
    return Prose(paragraphs, [figure for figure in figures if figure.links], opens_with_headline)


def words_of(element: Element) -> str:
    return " ".join(element.text_content().split())


def figure_of(image: Element, captions: Mapping[Element, Element]) -> Figure:
    caption = words_of(captions[image]) if image in captions else ""
    return Figure(element_links(image), " ".join(image.get("alt", "").split()), caption)


def printed_captions(body: Element) -> dict[Element, Element]:
    """Return each image's caption: the one in the nearest element around that picture alone."""
    around: dict[Element, list[Element]] = {}
    pictures = defaultdict(set)
    for image in body.iter("img"):
        around[image] = []
        link = next(iter(element_links(image)), None)
        for parent in islice(image.iterancestors(), _CAPTION_LEVELS):
            if parent is body or not link:
                break
            around[image].append(parent)
            pictures[parent].add(link)
    captions, searched = {}, {}
    for image, parents in around.items():
        for parent in parents:
            if len(pictures[parent]) > 1:
                break
            if parent not in searched:
                searched[parent] = next(filter(words_of, parent.xpath(_CAPTION)), None)
            if searched[parent] is not None:
                captions[image] = searched[parent]
                break
    return captions


def element_links(image: Element) -> list[str]:
    """Return the links of an `img`, with those of the `picture` around it."""
    is_tracker = image.get("width") == "1" and not any(map(image.get, _LAZY))
    if is_tracker or "wp-smiley" in image.get("class", ""):
        return []
    picture = next(image.iterancestors("picture"), None)
    sources = [] if picture is None else [source.attrib for source in picture.iter("source")]
    return image_links(image.attrib, sources[:10])


def image_links(
    attributes: Mapping[str, str], sources: Iterable[Mapping[str, str]] = ()
) -> list[str]:
    """Return the links among an image's attributes, without the stand-in for a lazy one."""
    links = [attributes.get(name, "").strip() for name in [*_LAZY, "src"]]
    for holder in [attributes, *sources]:
        for name in _SOURCE_SETS:
            links += _largest_first(holder.get(name, ""))
    links = [link for link in dict.fromkeys(links) if link]
    links = [link for link in links if not link.startswith("data:") or len(link) > _SHORTEST_INLINE]
    return [link for link in links if not _PLACEHOLDER.search(link[-200:])] or links


def locate(figure: Figure, find: Callable[[str], ImageRef]) -> ImageRef | None:
    """Return the figure's best local file, or else its first link; None for a spacer or an icon."""
    missing = []
    for image in map(find, figure.links):
        size = image_size(image.path or image.content or b"")
        if not size:
            missing.append(image)
        elif max(size) > _LARGEST_ICON and min(size) > 2:
            return image
    return min(missing, key=lambda image: not image.path, default=None)


def captioned_images(figures: Iterable[Figure], find: Callable[[str], ImageRef]) -> list[ImageRef]:
    """Return each picture once, with its printed caption or else its alt text."""
    images = []
    for figure in figures:
        if image := locate(figure, find):
            images.append(replace(image, caption=figure.caption or figure.alt, alt=figure.alt))
    return distinct(images)


def distinct(images: Iterable[ImageRef]) -> list[ImageRef]:
    """Return each file once, under its first name and with the first words that it was given."""
    first: dict[str, ImageRef] = {}
    for image in images:
        known = first.setdefault(image.identity, image)
        if (image.alt and known.alt == "") or (image.caption and not known.caption):
            first[image.identity] = replace(image, name=known.name)
    return list(first.values())


def _is_no_prose(element: Element) -> bool:
    if element.tag in NO_PROSE or not isinstance(element.tag, str):
        return True
    return bool(_NO_PROSE_CLASS.search(element.get("class", "")))


def _largest_first(source_set: str) -> list[str]:
    members = _SET_MEMBER.findall(source_set[:10_000]) if "data:" not in source_set else []
    return [link for link, _ in sorted(members, key=lambda member: -float(member[1] or 1))]
