"""An article's running prose, without its headings, bylines and boilerplate."""

import re
from collections.abc import Iterator

from standfirst.data.records import Article
from standfirst.data.text import with_stop
from standfirst.model.editing.grammar import has_main_clause, has_stop

MOST_SENTENCES = 400  # No later one is read, so that time does not grow with a page.
_LONGEST_SENTENCE = 1200  # characters
_SHORTEST_LINE = 9  # words, for a question or a lead-in that is no heading

_DATELINE = re.compile(
    r"(?:[^.!?()]{0,40}\( ?[A-Za-z .]{2,20}\) ?(?:--|—|–|-) ?"
    r"|[^.!?()]{0,40}\( ?(?i:cnn|ap|afp|reuters) ?\) ?"
    r"|[A-Z][A-Z .]{3,25}(?:, [\w. ]{2,20})? (?:--|—|–) )"
)
BOILERPLATE = re.compile(
    r"(?i)^\W*(?:editor['’]?s?['’]? note|note|update|updated|edit|correction|disclaimer|disclosure"
    r"|related|read more|read also|see also|watch|photo|image|source|credit|tags|p\.?s\.?)\s?:"
    r"|^\W*(?:posted|published|updated|last updated|written|filed|photos?|images?|reporting"
    r"|article updated) (?:by|on|in|under|at|courtesy)\b"
    r"|^(?-i:By(?: (?:[A-Z][\w.'’-]*,?|and|for)){2,}\W*(?:$|[|\d]))"
    r"|^\W*(?:please )?(?:subscribe|sign up|sign in|log in|follow (?:us|me)|share this|click|tap"
    r"|scroll|contact us|email us|stay tuned|thanks for reading|skip to|back to \w+ \w+ home)\b"
    r"|\b(?:all rights reserved|(?:we|site|website) uses? cookies|(?:our|my) newsletter"
    r"|originally (?:published|posted|appeared)|cross-?posted|guest post|affiliate links?"
    r"|click here|table of contents|enable javascript|contributed to this (?:report|story)"
    r"|your browser does not|confidential support|media playback)\b|©"
)


def prose_sentences(article: Article) -> list[str]:
    """Return the sentences of the article's prose. Lines with no stop count if it has no other."""
    lines = [line for line in _sentences(article) if not BOILERPLATE.search(line[0])]
    prose = [sentence for sentence, alone in lines if _is_prose(sentence, alone)]
    if 4 * sum(map(len, prose)) >= sum(len(sentence) for sentence, _ in lines):
        return prose
    return [
        with_stop(sentence)
        for sentence, alone in lines
        if _is_prose(sentence, alone) or (has_main_clause(sentence) and "?" not in sentence)
    ]


def _sentences(article: Article) -> Iterator[tuple[str, bool]]:
    """Yield each sentence, and whether it has a line to itself."""
    text = article.text
    for number, (start, end) in enumerate(article.sentences[:MOST_SENTENCES]):
        if end - start > _LONGEST_SENTENCE:
            continue
        sentence = " ".join(text[start:end].split())
        if number < 3 and (dateline := _DATELINE.match(sentence)):
            sentence = sentence[dateline.end() :]
        alone = text[start - 1 : start] in ("", "\n") and text[end : end + 1] in ("", "\n")
        if sentence:
            yield sentence, alone


def _is_prose(sentence: str, alone: bool) -> bool:
    short = len(sentence.split()) < _SHORTEST_LINE
    if sentence.endswith(":") or (sentence.endswith("?") and alone):
        return not short
    return has_stop(sentence)
