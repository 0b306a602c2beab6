"""A caption's words, and the vocabulary of those that the model may write unprompted."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

UNKNOWN, START, END = range(3)
_MARKERS = ["<unk>", "<s>", "</s>"]
_MOST_WORDS = 10_000
_WORD = re.compile(r"'s\b|\w+(?:(?:-|'(?!s\b)|(?<=\d)[.,:](?=\d))\w+)*|[.,;:!?&%$£€]")
_CLINGS = {"'s", *".,;:!?%"}


def split_words(text: str) -> list[str]:
    """Split into words and stops. Quotation marks and brackets go: a model rarely closes them."""
    return _WORD.findall(unicodedata.normalize("NFC", text).replace("’", "'"))


def phrase(text: str) -> tuple[str, ...]:
    """Return what texts are matched by: their words in any case, without stops."""
    return tuple(word.casefold() for word in split_words(text) if is_word(word))


def is_word(word: str) -> bool:
    return word[-1].isalnum()


def sentence(pieces: Sequence[tuple[str, bool]]) -> str:
    """Join the pieces. Each says whether it was copied, and then it stays exactly as it is."""
    text = ""
    for piece, copied in pieces:
        if copied or piece not in _CLINGS:
            text = f"{text} {piece}" if text else piece
        elif not text.endswith(piece):  # A sign may bring its own stop.
            text += piece
    return text[:1].upper() + text[1:] if pieces and not pieces[0][1] else text


def build_vocabulary(
    captions: Iterable[str], min_count: int, without_names: Iterable[str] | None
) -> list[str]:
    """Return the commonest words, each in its commonest spelling.

    With `without_names`, those names and every word that is written as a name are left out. The
    model can then name only what a detector has found, and cannot guess who a stranger is.
    """
    spellings, as_name = defaultdict[str, Counter[str]](Counter), Counter[str]()
    for words in map(split_words, captions):
        mixed = any(word.islower() for word in words)  # A caption in capitals says nothing of case.
        for index, (word, following) in enumerate(pairwise([*words, ""])):
            named = mixed and word[0].isupper() and (index > 0 or following[:1].isupper())
            as_name[word.casefold()] += named
            spellings[word.casefold()][word if named else word.lower()] += 1
    # Initials and the likes of "van" are words too.
    known = {word for name in without_names or [] for word in phrase(name) if len(word) > 3}

    def is_name(word: str) -> bool:
        return word in known or as_name[word] > spellings[word].total() / 2

    ranked = sorted(spellings, key=lambda word: (-spellings[word].total(), word))
    common = (word for word in ranked if spellings[word].total() >= min_count)
    kept = [word for word in common if without_names is None or not is_name(word)][:_MOST_WORDS]
    return [*_MARKERS, *(spellings[word].most_common(1)[0][0] for word in kept)]
