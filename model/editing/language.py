"""The language that an article is written in."""

from collections.abc import Sequence

_SAMPLE = 2000  # characters
_MARGIN = 12  # nats: a few words, or a list of names, may look more like some other language


def language_of(text: str, expected: Sequence[str]) -> str:
    """Return a text's ISO 639 code, which is one of `expected` unless another is far likelier."""
    import py3langid

    ranked: list[tuple[str, float]] = py3langid.rank(text[:_SAMPLE])
    likeliest, best = ranked[0]
    close = (code for code, score in ranked if code in expected and score > best - _MARGIN)
    return next(close, likeliest)
