"""Turning text as corpora hold it into natural text and sentences."""

import re
import unicodedata

_BRACKETS = {"LRB": "(", "RRB": ")", "LSB": "[", "RSB": "]", "LCB": "{", "RCB": "}"}
_BRACKET = re.compile(r"-([LR][RSC]B)-", re.IGNORECASE)
# Each pattern starts with a literal, which keeps the search fast.
_JOINS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r" (?=(?i:n't|'s|'re|'ve|'ll|'d|'m)\b)", ""),
        (r" not(?<=\b[Cc]an not)\b", "not"),
        (r" na(?:(?<=\b[Gg]on na)|(?<=\b[Ww]an na))\b", "na"),
        (r"`` ?", '"'),
        (r" ''(?!\w)", '"'),
        (r" '(?![\w'])", "'"),
        (r"` ?", "'"),
        (r" (?=[.,;:!?%)\]}]+(?!\w))", ""),
        (r" (?<=[(\[{$£€#] )", ""),
        (r"\\(?=[/*])", ""),
    ]
]
_DETACHED_STOP = re.compile(r" [.,](?!\S)")
_ATTACHED_STOP = re.compile(r"[.,](?<=[a-z]{4}.)(?!\S)")

_BREAK = re.compile(r"""[.!?…]{1,8}["'”’)\]]{0,8}\s+|[。！？]\s*|\n\s*""")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-HJ-Z]|(?i:(?:[a-z]\.)+[a-z]|mr|mrs|ms|dr|prof|st|mt|ft|jr|sr|gen|col|lt|sgt"
    r"|capt|cpl|maj|adm|gov|sen|rep|rev|vs|jan|feb|aug|sept|oct|nov|dec|approx))$"
)
# These are words too, and abbreviations only before a number: "No. 2", "Fig. 3", "Mar. 5".
_BEFORE_NUMBER = re.compile(
    r"(?<![\w'’])(?:Nos?|Figs?|Vols?|Art|Sec|Ch|Eq|Ref|Rs|Mar|Apr|Jun|Jul|Sep|nos?|figs?|vol|pp?|ca?)$"
)
_LONG_WORD = re.compile(r"[a-z]{5}$")
_WRAP_WIDTHS = range(50, 101)


def is_tokenized(text: str) -> bool:
    """Tell whether stops stand apart from their words, as in Penn Treebank tokenisation."""
    detached = len(_DETACHED_STOP.findall(text, 0, 2000))
    return detached > 1 + 4 * len(_ATTACHED_STOP.findall(text, 0, 2000))


def detokenize(text: str) -> str:
    """Undo Penn Treebank tokenisation."""
    text = _BRACKET.sub(lambda match: _BRACKETS[match[1].upper()], text)
    for pattern, replacement in _JOINS:
        text = pattern.sub(replacement, text)
    return text


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return where each sentence starts and ends. Together they hold all but the white space."""
    spans = []
    start = len(text) - len(text.lstrip())
    cased = not text.islower()
    for found in _BREAK.finditer(text, start):
        if _ends_sentence(text, found, cased):
            spans.append((start, start + len(text[start : found.end()].rstrip())))
            start = found.end()
    if text[start:].strip():
        spans.append((start, len(text.rstrip())))
    return spans


def split_sentences(text: str) -> list[str]:
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text)]


def with_stop(sentence: str) -> str:
    """Add the final period that titles and highlights come without."""
    return (
        sentence if sentence.rstrip("\"'”’)").endswith(tuple(".!?…。！？:;,")) else sentence + "."
    )


def _ends_sentence(text: str, found: re.Match[str], cased: bool) -> bool:
    offset, mark = found.start(), found[0]
    following = text[found.end() : found.end() + 1]
    if mark.count("\n") > 1:
        return True
    if cased and following.islower():
        # "Acme Inc. said" and '"Why?" she asked' go on, but a long word is no abbreviation.
        return mark.rstrip() == "." and bool(_LONG_WORD.search(text, max(0, offset - 5), offset))
    if mark[0] == "\n":  # A line of a usual width with no stop was wrapped by an editor.
        return offset - text.rfind("\n", 0, offset) - 1 not in _WRAP_WIDTHS
    if mark.rstrip(" ") != ".":
        return True
    word_start = max(0, offset - 8)
    if following.isdecimal() and _BEFORE_NUMBER.search(text, word_start, offset):
        return False
    return not _ABBREVIATION.search(text, word_start, offset)


def without_accents(text: str) -> str:
    """Fold letters to their plain forms, so that Chávez matches Chavez."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))
