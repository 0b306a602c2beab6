"""The language that an article is written in."""

from collections.abc import Sequence

from standfirst.data.stop_words import STOP_WORDS

_SAMPLE = 2000  # characters
_MARGIN = 12  # nats: a few words, or a list of names, may look more like some other language
_COMMON_SHARE, _COMMON_KINDS = 0.3, 20  # English prose has about 0.45.


def language_of(text: str, expected: Sequence[str]) -> str:
    """Return a text's ISO 639 code, which is one of `expected` unless another is far likelier."""
    if "en" in expected and _is_plainly_english(text[:_SAMPLE]):
        return "en"
    import py3langid  # Its model takes half a second to load.

    ranked: list[tuple[str, float]] = py3langid.rank(text[:_SAMPLE])
    likeliest, best = ranked[0]
    close = (code for code, score in ranked if code in expected and score > best - _MARGIN)
    return next(close, likeliest)


def _is_plainly_english(text: str) -> bool:
    """Tell whether English's commonest words are as many and as varied as only in English."""
    words = text.lower().split()
    common = [word for word in words if word in STOP_WORDS]
    return len(common) >= _COMMON_SHARE * len(words) and len(set(common)) >= _COMMON_KINDS
