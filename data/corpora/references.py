"""Keeping a reference summary out of the text that a model reads."""

import re

from standfirst.data.corpora.entry import Draft

_SHORTEST_COPY = 5  # words
_CUT_OFF = re.compile(
    r"(?:\.\.\.|…)\]?\s*(?:(?:Continue reading|Read more|The post ).*)?$", re.DOTALL
)


def separate_summary(draft: Draft) -> None:
    """Take a description out of the text where it stands there as whole paragraphs.

    Metadata that a program cut from the text is no summary at all, and is dropped.
    """
    summary = " ".join(draft.summary)
    wanted = _words(summary)
    if draft.summary_origin == "label" or wanted.count(" ") < _SHORTEST_COPY:
        return
    paragraphs = draft.text.split("\n\n")
    words = list(map(_words, paragraphs))
    copies = {one for one in words if one.count(" ") > 3 and one in wanted}
    is_whole = sum(len(one) - 1 for one in copies) >= 0.9 * len(wanted)
    kept = [text for text, one in zip(paragraphs, words, strict=True) if one not in copies]
    if is_whole and kept:
        draft.text, words = "\n\n".join(kept), list(map(_words, kept))
    if draft.summary_origin == "metadata":
        opening = _words(_CUT_OFF.sub("", summary[:2000]))
        if opening[: int(0.8 * len(opening))] in "".join(one[:-1] for one in words):
            draft.summary = []


def _words(text: str) -> str:
    """Return the words alone, with a space before and after each."""
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])
