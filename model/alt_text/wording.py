"""What a model may write unaided, and how its words become one sentence within a limit.

It may not write a name, a number or an office, since it would guess them. It may quote, after
words such as "that says", and `signs` then checks the quotation.
"""

import math
import re
from collections.abc import Callable, Iterable

from standfirst.data.stop_words import STOP_WORDS

# A first word has a capital whether or not it is a name, so only known words may come first.
OPENERS = frozenset("a an two three four several many some people children".split())
# Words that are written as names are, but name no person, place or firm.
_NOT_NAMES = frozenset(
    "atv atvs bmx christmas cpu dj dvd frisbee frisbees halloween labrador lcd led pc suv t tv tvs "
    "usb x".split()
)
# Common words that `is_name` takes for names, since they are more often parts of names.
_ALSO_COMMON = frozenset(
    "arbor bib boulder brook brunette cape derby duffel gondola headdress highland jean jersey "
    "mohawk plaza polo rapids scouts swan wheeler".split()
)
LEAD_IN = (
    r"(?:(?:that|which) (?:says?|reads?)|saying|reading|called|named|(?:en)?titled|labell?ed"
    r"|with the (?:words?|text|name|title))"
)
_QUOTATION = re.compile(rf'\b{LEAD_IN} "[^"\n]*(?:"|$)')
_FORBIDDEN = re.compile(
    r"""
    [^A-Za-z ,.'-] | \.. | (?:^|\s)'                        # digits, marks, and a second sentence
    | ^An?\ (?:image|picture|photo|photograph)\ (?:of|show\w*|that|with|is)\b
    | \b(?:this|the)\ (?:image|picture|photo)\b | \bwe\W
    # Text that is given without quotation marks could not be checked.
    | \b(?:says?|saying|called|named|(?:en)?titled|labell?ed|(?:that|which)\ reads?|the\ words?)
      (?:\ [a-z]|[,.])
    | \b(?:an?|the|and|or|of|with|at|for|to|from|is|are|that|which|while)\.  # it breaks off
    | \b(?:five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty)\W  # mostly miscounted
    | \b(?:president|senator|governor|minister|chancellor|secretary|mayor|congress\w+|politician
        |pope|king|queen|prince|princess)s?\W
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"[A-Za-z]+")
_CLAUSE_ENDS = [  # The first kind that gives a long enough sentence is taken.
    re.compile(r", | (?=(?:while|as|which|that|with|including|showing|displaying) )"),
    re.compile(r" (?=(?:and|in|on|at|near|next to|behind|under|against|along|through|by) )"),
    re.compile(" "),
]
_DETAIL = re.compile(r",| (?:with|that|which|and|in|on|at|by|for|from|between|is|are) ")
_PARTICIPLE = re.compile(r" (?:show|display|ask|featur|contain|list)ing\b.*")
_MAY_END = frozenset("it them him her other another back front top side together".split())


class Wording:
    """The rule for a description. `is_name` knows names that are written in lower case."""

    def __init__(
        self, is_name: Callable[[str], bool], openers: Iterable[str] = (), limit: float = math.inf
    ) -> None:
        self._is_name, self._limit = is_name, limit
        self._openers = OPENERS | frozenset(openers)

    def allows(self, text: str) -> bool:
        """Tell whether a description may begin so. Its last word may be unfinished."""
        if text == " ":  # Some tokenizers write the first space alone.
            return True
        text = _QUOTATION.sub("reading it", text.lstrip())
        first = _WORD.match(text)
        if not first or _FORBIDDEN.search(text[0].upper() + text[1:]):
            return False
        if first.end() == len(text):
            return any(opener.startswith(text.lower()) for opener in self._openers)
        if first[0].lower() not in self._openers:
            return False
        words = _WORD.finditer(text, first.end())
        return all(self._is_plain(word[0], word.end() < len(text)) for word in words)

    def is_complete(self, text: str) -> bool:
        return text.count('"') % 2 == 0 and text.endswith((".", '."'))

    def accepts(self, text: str) -> bool:
        return self.is_complete(text) and len(text) <= self._limit

    def repaired(self, text: str) -> str:
        """Return as much of an answer as is allowed, with a capital and with no final stop."""
        words = re.sub(r'[.,]"', '"', text).rstrip(". ").split()
        while words and not self._is_whole(" ".join(words)):
            words = _without_dangling(words[:-1])
        text = " ".join(words)
        return text[:1].upper() + text[1:]

    def _is_whole(self, text: str) -> bool:
        return text.count('"') % 2 == 0 and self.allows(f"{text}.")

    def _is_plain(self, word: str, finished: bool) -> bool:
        if word.lower() in _NOT_NAMES:
            return True
        if word.islower():
            return not finished or word in _ALSO_COMMON or not self._is_name(word)
        begins_one = any(other.startswith(word.lower()) for other in _NOT_NAMES)
        return not finished and len(word) > 1 and begins_one


def shortened(text: str, limit: int) -> str:
    """Cut a sentence without its stop to `limit` characters, at the end of a clause if it can."""
    if len(text) <= limit:
        return text
    for pattern in _CLAUSE_ENDS:
        for cut in reversed(list(pattern.finditer(text, 0, limit + 12))):
            kept = " ".join(_without_dangling(text[: cut.start()].split()))
            long_enough = len(kept) >= limit // 3 or pattern is _CLAUSE_ENDS[-1]
            if long_enough and len(kept) <= limit and kept.count('"') % 2 == 0:
                return kept
    return ""


def first_clause(text: str) -> str:
    """Return what a description says before it goes into detail."""
    subject = _PARTICIPLE.sub("", _DETAIL.split(text)[0])
    return " ".join(_without_dangling(subject.split()))


def _without_dangling(words: list[str]) -> list[str]:
    """Drop the last words until one can end a sentence."""
    while words and words[-1].rstrip(",").lower() in STOP_WORDS - _MAY_END:
        words = words[:-1]
    return [*words[:-1], words[-1].rstrip(",")] if words else []
