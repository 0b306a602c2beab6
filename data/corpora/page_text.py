"""A saved page's text. Trafilatura finds it, and the paragraphs that it misses are put back."""

import copy
import re
from collections import Counter

from standfirst.data.corpora.prose import Element, read_html, words_of

FURNITURE = "ancestor::nav | ancestor::aside | ancestor::footer"
_OPENING = 60  # characters that tell one paragraph from another
_SHORTEST_PARAGRAPH = 20  # characters
_MOST_FOR_TRAFILATURA = 2000  # paragraphs: its time grows faster than their number
_NO_STORY = re.compile(
    r"(?<![a-z])(?:ads?|advert\w*|promo\w*|related|recommend\w*|newsletter|subscri\w+|signup|share"
    r"|social|comments?|bio|author|byline|caption|credit|cookie|consent|footer|sidebar|widget"
    r"|disclaimer|copyright|modal|popup|hidden|embed\w*|tweet|cta|card|paywall)(?![a-z])",
    re.IGNORECASE,
)


def main_text(page: Element) -> tuple[list[str], Element]:
    """Return the article's lines, and the element that holds them."""
    import trafilatura

    paragraphs = {p: words for p in page.iter("p") if (words := words_of(p))}
    if len(paragraphs) > _MOST_FOR_TRAFILATURA:  # So much text outweighs whatever is around it.
        body = _container(page, paragraphs)
        return read_html(body).paragraphs, body
    text = trafilatura.extract(copy.deepcopy(page), include_comments=False, favor_precision=True)
    lines = (text or "").splitlines()
    line_of = {_opening(line): number for number, line in reversed(list(enumerate(lines)))}
    flat = "".join("".join(lines).split())
    kept = {
        paragraph: words
        for paragraph, words in paragraphs.items()
        if len(words) > _SHORTEST_PARAGRAPH
        and (_opening(words) in line_of or _opening(words) in flat)
    }
    missed = _missed(paragraphs, kept, _container(page, kept))
    before: dict[int, list[str]] = {}
    next_line = 0
    for paragraph, words in paragraphs.items():
        if paragraph in missed:
            before.setdefault(next_line, []).append(words)
        elif paragraph in kept:
            next_line = max(next_line, line_of.get(_opening(words), -1) + 1)
    merged = []
    for number, line in enumerate([*lines, ""]):
        merged += [*before.get(number, []), line]
    return merged[:-1], _container(page, kept | missed)


def _opening(text: str) -> str:
    return "".join(text.lstrip("- ")[: 4 * _OPENING].split())[:_OPENING]


def _container(page: Element, paragraphs: dict[Element, str]) -> Element:
    """Return the smallest element with most of the text, or the <article> around that."""
    held: Counter[Element] = Counter()
    for paragraph, words in paragraphs.items():
        held.update(dict.fromkeys(paragraph.iterancestors(), len(words)))
    enough = 0.8 * max(held.values(), default=0)
    most = [element for element, size in held.items() if size >= enough]
    body = max(most, key=lambda element: len(list(element.iterancestors())), default=page)
    return next(body.iterancestors("article"), body)


def _missed(
    paragraphs: dict[Element, str], kept: dict[Element, str], body: Element
) -> dict[Element, str]:
    """Return the story's other paragraphs: in a twin of a kept block, or in one beside it."""
    blocks = {paragraph.getparent() for paragraph in kept}
    shapes = {_shape(paragraph) for paragraph in kept if paragraph.getparent().get("class")}
    around = {block.getparent() for block in blocks if block is not body}
    article = next(body.iterancestors("article"), body if body.tag == "article" else None)
    missed = {}
    for paragraph, words in paragraphs.items():
        block = paragraph.getparent()
        if paragraph in kept or block in blocks or not _is_story(paragraph, words):
            continue
        if next(paragraph.iterancestors("article"), None) is not article:
            continue
        is_beside = article is not None and block.getparent() in around
        if _shape(paragraph) in shapes or is_beside:
            missed[paragraph] = words
    return missed


def _shape(paragraph: Element) -> tuple[object, ...]:
    """Return what the paragraphs of one body share, in however many blocks they stand."""
    ancestors = list(paragraph.iterancestors())
    return paragraph.get("class"), ancestors[0].tag, ancestors[0].get("class"), len(ancestors)


def _is_story(paragraph: Element, words: str) -> bool:
    block = paragraph.getparent()
    names = " ".join(f"{one.get('class')} {one.get('id')}" for one in (paragraph, block))
    linked = sum(len(words_of(link)) for link in paragraph.iter("a"))
    return (
        len(words) > _SHORTEST_PARAGRAPH
        and 2 * linked < len(words)
        and block.tag in ("div", "section")
        and not _NO_STORY.search(names)
        and not paragraph.xpath(f"{FURNITURE} | ancestor::figure | ancestor::form")
    )
