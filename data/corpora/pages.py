"""Saved HTML pages: the headline, the text, the summary, and the images."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path

from standfirst.data.corpora.entry import (
    MAX_CHARACTERS,
    SIZE_SUFFIX,
    Draft,
    ImageRef,
    check_length,
    read_source,
)
from standfirst.data.corpora.links import ImageFinder
from standfirst.data.corpora.page_text import FURNITURE, main_text
from standfirst.data.corpora.prose import (
    MAX_ELEMENTS,
    Element,
    Figure,
    captioned_images,
    element_links,
    figure_of,
    printed_captions,
    words_of,
)
from standfirst.data.errors import BadInput

_SMALLEST_SIDE = 100  # Icons, avatars and trackers declare less.
_VISIBLE_TEXT = "//text()[not(parent::script or parent::style)]"
_DECORATION = re.compile(
    r"(?<![a-z])(?:(?:gr)?avatars?|(?<!gallery-)icons?|emoji|sprite|spacer|headshot|byline|site-logo"
    r"|author-(?:bio|box|card|image|img|photo|picture|info)|related|recommended)(?![a-z])",
    re.IGNORECASE,
)
_SVG = re.compile(r"\.svg(?:$|\?)|^data:image/svg", re.IGNORECASE)
_DECORATION_LINK = re.compile(r"avatar|/icons?/|/emojis?/", re.IGNORECASE)
_SHORTEST_COPY = 30  # characters
_DECORATION_LEVELS = 3  # of elements around an image


def page_images(path: Path, finder: ImageFinder) -> list[ImageRef]:
    """Return every image that the page may use: much quicker than finding out which it does."""
    page = _parse(path)
    links = [link for image in page.iter("img") for link in element_links(image)]
    return [finder.find(link, path) for link in dict.fromkeys(links)]


def read_page(path: Path, finder: ImageFinder, article_id: str) -> Draft:
    page, find = _parse(path), partial(finder.find, document=path)
    headline = _headline(page)
    lines, body = main_text(page)
    images = captioned_images(_figures(page, body, headline), find)
    title = words_of(headline) if headline is not None else _page_title(page)
    highlights = _highlights(headline)
    # The highlights are the reference summary: left in the text, they would give it away.
    apart = {title, *highlights, *(image.caption for image in images)}
    lines = [line for line in lines if " ".join(line.lstrip("- ").split()) not in apart]
    return Draft(
        id=article_id,
        title=title,
        text="\n\n".join(lines),
        summary=highlights or [_description(page)],
        images=images,
        summary_origin="label" if highlights else "metadata",
    )


def _parse(path: Path) -> Element:
    """Parse a page, and refuse one past the limits before any slower work."""
    import trafilatura

    content = read_source(path)
    if content.count(b"</") > 2 * MAX_ELEMENTS:
        raise BadInput(f"it has more than the limit of {MAX_ELEMENTS:,} elements")
    page = trafilatura.load_html(content)
    if page is None:
        raise BadInput("it is empty, or not HTML")
    if page.xpath("count(//*)") > MAX_ELEMENTS:
        raise BadInput(f"it has more than the limit of {MAX_ELEMENTS:,} elements")
    hidden = sum(len(element.text or "") for element in page.iter("script", "style"))
    if len(page.text_content()) - hidden > MAX_CHARACTERS:
        visible = page.xpath(_VISIBLE_TEXT, smart_strings=False)
        check_length(sum(len(" ".join(text.split())) for text in visible))
    return page


def _meta(page: Element, name: str) -> str:
    for meta in page.iter("meta"):
        names = meta.get("name", "").lower(), meta.get("property", "").lower()
        if name in names and meta.get("content") is not None:
            return " ".join(meta.get("content").split())
    return ""


def _page_title(page: Element) -> str:
    return _meta(page, "og:title") or " ".join(page.findtext(".//title", "").split())


def _headline(page: Element) -> Element | None:
    """Return the heading nearest to the page's title, since a site's name is often an h1 too."""
    title = set(_page_title(page).lower().split())

    def shared(heading: Element) -> int:
        return len(title & set(words_of(heading).lower().split()))

    headings = (h1 for h1 in page.iter("h1") if words_of(h1) and not h1.xpath(FURNITURE))
    best = max(headings, key=shared, default=None)
    return best if best is not None and (not title or 3 * shared(best) >= len(title)) else None


def _highlights(headline: Element | None) -> list[str]:
    """Return a list of sentences straight under the headline, as the Daily Mail has."""
    if headline is None:
        return []
    items = list(map(words_of, headline.xpath("following-sibling::*[1][self::ul]/li[not(.//a)]")))
    return items if all(len(item.split()) > 3 for item in items) else []


def _description(page: Element) -> str:
    """Return the page's description, unless that only repeats a paragraph of the story."""
    description = _meta(page, "og:description") or _meta(page, "description")
    alike = defaultdict(list)
    for paragraph in page.iter("p"):
        alike[paragraph.getparent(), paragraph.get("class")].append(words_of(paragraph))
    story = (words for group in alike.values() if len(group) > 1 for words in group)
    is_copied = any(len(words) > _SHORTEST_COPY and words in description[:5000] for words in story)
    return "" if is_copied else description


def _figures(page: Element, body: Element, headline: Element | None) -> list[Figure]:
    """Return the images among the text, after the lead photo that often stands above it."""
    captions = printed_captions(page)
    inside = set(body.iter("img"))
    preview = _file_name(_meta(page, "og:image"))
    # The headline's own block may have the photo before the headline.
    head = set() if headline is None else _block_of(headline, body)
    passed_headline = passed_body = False
    above, among = [], []
    for element in page.iter():
        passed_headline |= element is headline
        passed_body |= element is body
        if element.tag != "img" or _is_decoration(element, body):
            continue
        figure = figure_of(element, captions)
        figure = replace(figure, links=[link for link in figure.links if not _SVG.search(link)])
        if element in inside:
            among.append(figure)
        elif figure.links and not passed_body:
            is_preview = bool(preview) and preview in map(_file_name, figure.links)
            if is_preview or passed_headline or element in head:
                above.append(((is_preview, bool(figure.caption), bool(figure.alt)), figure))
    if above:
        among.insert(0, max(above, key=itemgetter(0))[1])
    return among


def _block_of(headline: Element, body: Element) -> set[Element]:
    """Return the images in the article or the header that holds the headline."""
    around_body = {body, *body.iterancestors()}
    block = headline
    for parent in headline.iterancestors():
        if parent in around_body and parent.tag not in ("article", "main"):
            break
        block = parent
        if parent in around_body:
            break
    return set(block.iter("img"))


def _file_name(link: str) -> str:
    return SIZE_SUFFIX.sub("", link[:2000].partition("?")[0].rpartition("/")[2])


def _is_decoration(image: Element, body: Element) -> bool:
    """Tell a spacer, an icon, an avatar or another article's thumbnail."""
    is_lazy = any(name.startswith("data-") and "src" in name for name in image.attrib)
    for side in "width", "height":
        declared = re.match(r"\d{1,9}(?![\d%])", image.get(side, ""))
        # A lazy image may declare the size of its spacer.
        if declared and int(declared[0]) < _SMALLEST_SIDE and not (is_lazy and declared[0] == "1"):
            return True
    names = [image.get("class", "")]
    for parent in islice(image.iterancestors(), _DECORATION_LEVELS):
        if parent is body or parent.tag in ("body", "article", "main"):
            break
        names.append(parent.get("class", ""))
    if _DECORATION.search(" ".join(names)) or image.xpath(FURNITURE):
        return True
    # A figure may be a still from a film of that name.
    link = image.get("src", "")[:300]
    return bool(_DECORATION_LINK.search(link)) and not image.xpath("ancestor::figure")
