"""Names and numbers that a summary states and its article does not."""

import re

from standfirst.data.text import sentence_spans, without_accents

_TERM = re.compile(r"\d+(?:[.,:]\d+)*|\b(?:[^\W\d_]\.){2,}|[^\W\d_]+")
_SPELLED = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
).split()
_DIGITS = dict(zip(_SPELLED, map(str, [*range(2, 20), *range(20, 100, 10)]), strict=True))
_SCALES = {"hundred", "thousand", "million", "billion", "trillion", "dozen"}
_OPENERS = frozenset(
    "a an the he she it they we i you his her its their our my this that these those there but and "
    "in on at as by for from with after before during since when while if some many".split()
)


def unsupported(summary: str, article: str) -> list[str]:
    """As the summary writes them. Only presence is checked, and not who did what.

    A name is a run of capitalised words. A sentence's first word counts only as part of a run.
    """
    known = set(map(_plain, _TERM.findall(article))) | _initials(_runs(article, 0, len(article)))
    known |= {"1"} if "one" in known else set()
    flagged = []
    for start, end in sentence_spans(summary):
        for index, run in enumerate(_runs(summary, start, end)):
            words = [_plain(found[0]) for found in run]
            if not index and words[0] in _OPENERS:
                run, words = run[1:], words[1:]
            elif not index and len(run) == 1 and not _is_number(run[0][0]):
                continue
            if run and _is_marked(run[0][0]) and not known.issuperset(set(words) - _OPENERS):
                flagged.append(summary[run[0].start() : run[-1].end()])
    return list(dict.fromkeys(flagged))


def _runs(text: str, start: int, end: int) -> list[list[re.Match[str]]]:
    runs: list[list[re.Match[str]]] = []
    for found in _TERM.finditer(text, start, end):
        last = runs[-1][-1] if runs else None
        joins = last and last[0][0].isupper() and text[last.end() : found.start()] in (" ", "-")
        if joins and found[0][0].isupper():
            runs[-1].append(found)
        else:
            runs.append([found])
    return runs


def _initials(runs: list[list[re.Match[str]]]) -> set[str]:
    """The United States Air Force supports both U.S. and USAF."""
    letters = ("".join(_plain(found[0])[:1] for found in run[:8]) for run in runs if len(run) > 1)
    return {
        own[a:b] for own in letters for a in range(len(own)) for b in range(a + 2, len(own) + 1)
    }


def _is_marked(word: str) -> bool:
    return word[0].isupper() or _is_number(word)


def _is_number(word: str) -> bool:
    return word[0].isdigit() or word.lower() in _DIGITS.keys() | _SCALES


def _plain(term: str) -> str:
    """1,000 is 1000, three is 3, U.S. is US, and Chávez is Chavez."""
    term = term.replace("." if term[0].isalpha() else ",", "")
    plain = without_accents(term.casefold())
    return _DIGITS.get(plain, plain)
