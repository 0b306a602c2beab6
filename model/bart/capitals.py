"""Restoring the capitals of a lower-cased article, which a cased BART reads better."""

import re
from dataclasses import replace
from typing import Any

from standfirst.data.records import Article
from standfirst.model.lexicon import is_common

_WORD = re.compile(r"(?<!\w)(?<!\w['’])[a-z]+(?!\w)")
_FIRST_LETTER = re.compile(r"[\"'“‘( ]*([a-z])")


def with_capitals(article: Article, tokenizer: Any) -> Article:
    """Give each word of an uncased article its commonest case. No offset changes.

    BART numbers its tokens by frequency, so " London" comes before " london".
    """
    if not article.text.islower():
        return article

    def restored(found: re.Match[str]) -> str:
        word = found[0]
        if len(word) == 1 and found.string.startswith(".", found.end()):  # an initial
            return word.upper()
        forms = word, word.capitalize(), word.upper()
        ranks = {form: tokenizer.token_to_id(f"Ġ{form}") for form in forms}
        if known := [form for form in forms if ranks[form] is not None]:
            return min(known, key=ranks.__getitem__)
        return word if is_common(word) else forms[1]

    letters = list(_WORD.sub(restored, article.text))
    for start, end in article.sentences:
        if first := _FIRST_LETTER.match(article.text, start, end):
            letters[first.start(1)] = first[1].upper()
    return replace(article, text="".join(letters))
