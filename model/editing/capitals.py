"""Capitals for a summary whose article, or whose model, has none."""

import re
from collections import Counter

_WORD = re.compile(r"[^\W\d_]+")
_INSIDE_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]+")


def cased_like(text: str, reference: str) -> str:
    """Give each lower-case word its commonest form inside the reference's sentences."""
    forms: dict[str, str] = {}
    for form, _ in Counter(_INSIDE_SENTENCE.findall(reference)).most_common():
        forms.setdefault(form.lower(), form)
    return _WORD.sub(lambda found: forms.get(found[0], found[0]), text)
