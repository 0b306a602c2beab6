"""Saved HTML pages. Trafilatura finds the text; the images are those that stand among it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from standfirst.data.corpora.entry import URL, Draft, ImageRef, read_source
from standfirst.data.corpora.links import linked_image
from standfirst.data.errors import BadInput

Element = Any  # lxml.html.HtmlElement
_SMALLEST_SIDE = 100  # Icons, avatars and trackers declare less.
_SMALLEST_INLINE = 2000  # A shorter data: link is the placeholder of a lazily loaded image.
_CAPTION = (
    ".//figcaption | .//*[contains(@class, 'caption') or contains(@class, 'Caption')][not(.//img)]"
)
_FURNITURE = "ancestor::nav | ancestor::aside | ancestor::footer"


def page_images(path: Path, root: Path) -> list[ImageRef]:
    """Every image that the page may use: much quicker than finding out which it does."""
    links = (_link(image) for image in _parse(path).iter("img"))
    return [linked_image(link, "", path, root) for link in links if link]


def read_page(path: Path, root: Path, article_id: str) -> Draft:
    import trafilatura

    page = _parse(path)
    text = trafilatura.extract(_parse(path), include_comments=False, favor_precision=True) or ""
    body = _container(page, text)
    headline = _headline(page)
    images: dict[str, ImageRef] = {}
    for link, caption in _figures(body):
        images.setdefault(link, linked_image(link, caption, path, root))
    title = _words(headline) if headline is not None else _page_title(page)
    highlights = _highlights(headline)
    # The highlights are the reference summary: left in the text, they would give it away.
    apart = {title, *highlights, *(image.caption for image in images.values())}
    lines = [line for line in text.splitlines() if " ".join(line.lstrip("- ").split()) not in apart]
    return Draft(
        id=article_id,
        title=title,
        text="\n\n".join(lines),
        summary=highlights or [_meta(page, "og:description") or _meta(page, "description")],
        images=list(images.values()),
    )


def _parse(path: Path) -> Element:
    import trafilatura

    page = trafilatura.load_html(read_source(path))
    if page is None:
        raise BadInput("it is empty, or not HTML")
    return page


def _words(element: Element) -> str:
    return " ".join(element.text_content().split())


def _meta(page: Element, name: str) -> str:
    found = page.xpath("//meta[@name=$name or @property=$name]/@content", name=name)
    return " ".join(found[0].split()) if found else ""


def _page_title(page: Element) -> str:
    return _meta(page, "og:title") or " ".join(page.findtext(".//title", "").split())


def _headline(page: Element) -> Element | None:
    """The heading nearest to the page's title, since a site's name is often an h1 too."""
    title = set(_page_title(page).lower().split())

    def shared(heading: Element) -> int:
        return len(title & set(_words(heading).lower().split()))

    best = max(
        (h for h in page.iter("h1") if _words(h) and not h.xpath(_FURNITURE)),
        key=shared,
        default=None,
    )
    return best if best is not None and (not title or 3 * shared(best) >= len(title)) else None


def _highlights(headline: Element | None) -> list[str]:
    """A list of sentences straight under the headline, as the Daily Mail has."""
    if headline is None:
        return []
    items = [
        _words(item) for item in headline.xpath("following-sibling::*[1][self::ul]/li[not(.//a)]")
    ]
    return items if all(len(item.split()) > 3 for item in items) else []


def _container(page: Element, text: str) -> Element:
    """The smallest element with most of the text, or the <article> around that."""
    flat = " ".join(text.split())
    held: Counter[Element] = Counter()
    for paragraph in page.iter("p"):
        if len(words := _words(paragraph)) > 20 and words[:60] in flat:
            held.update(dict.fromkeys(paragraph.iterancestors(), len(words)))
    most = [element for element, size in held.items() if size >= 0.8 * max(held.values())]
    body = max(most, key=lambda element: len(list(element.iterancestors())), default=page)
    return next(body.iterancestors("article"), None) if body.xpath("ancestor::article") else body


def _figures(body: Element) -> Iterator[tuple[str, str]]:
    for image in body.iter("img"):
        sides = [re.match(r"\d{1,9}(?![\d%])", image.get(side, "")) for side in ("width", "height")]
        small = any(side and int(side[0]) < _SMALLEST_SIDE for side in sides)
        if (link := _link(image)) and not small and not image.xpath(_FURNITURE):
            yield link, _caption(image, body)


def _link(image: Element) -> str | None:
    """The image's address: a local one if the browser saved a copy."""
    candidates = [image.get(name, "") for name in ("src", "data-src", "data-original")]
    candidates += image.get("srcset", "").split()[:1]
    links = [
        link
        for link in map(str.strip, candidates)
        if link
        and not re.search(r"\.svg($|\?)|^data:image/svg", link, re.IGNORECASE)
        and not (link.startswith("data:") and len(link) < _SMALLEST_INLINE)
    ]
    return min(links, key=lambda link: bool(URL.match(link)), default=None)


def _caption(image: Element, body: Element) -> str:
    """The caption in the nearest element around this image alone, or else its alt text."""
    for parent in image.iterancestors():
        if parent is body or len({_link(other) for other in parent.iter("img")} - {None}) > 1:
            break
        if caption := next(filter(None, map(_words, parent.xpath(_CAPTION))), None):
            return caption
    return " ".join(image.get("alt", "").split())
