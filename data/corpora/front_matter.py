"""A post's front matter, in YAML, TOML or JSON, and which of its keys means what."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

from standfirst.data.corpora.entry import URL, plain_name
from standfirst.data.corpora.image_tags import is_picture
from standfirst.data.errors import BadInput, one_line

Key = tuple[str, ...]  # the way to a nested value, in which a list's places are numbers
_FENCED = re.compile(
    r"\s*+(?:(?P<yaml>---)|\+\+\+)[ \t]*+\r?\n(?P<inside>.*?)"
    r"^(?(yaml)(?:---|\.\.\.)|\+\+\+)[ \t]*+(?=\r?\n|\Z)",
    re.DOTALL | re.MULTILINE,
)
# Hexo lets the opening fence be left out.
_UNFENCED = re.compile(
    r"(?=(?:.+\n){0,5}?title: )(?P<inside>(?:(?:[\w-]++:|[ -] ?(?!-)).*+\n){2,50}+)---[ \t\r]*+$",
    re.MULTILINE,
)
_EXPORT = re.compile(
    r"^export const (?:meta|metadata|article|post) = \{$(.*?)^\}", re.DOTALL | re.MULTILINE
)
_PROPERTY = re.compile(r"""^ {2}(\w++):\s*+(["'`])((?:(?!\2)[^\\]|\\.)*+)\2""", re.MULTILINE)
_DEEPEST, _MOST_VALUES = 4, 5000  # YAML's aliases can make a small file stand for a huge one.
_SAFE_FOR_LIBYAML = 10_000  # characters: it overflows the stack on deeper nesting

TITLE_KEYS = ["title", "headline"]
SUMMARY_KEYS = (
    "summary excerpt standfirst description abstract dek deck lede blurb teaser synopsis spoiler "
    "desc metadescription seodescription".split()
)
SUBTITLE_KEYS = ["subtitle", "subheadline", "subheading", "tagline"]  # where there is no summary
_WRAPPERS = {"extra", "params", "seo", "meta"}
_IMAGE_WORDS = frozenset("image img photo picture pic".split())
_LIST_WORDS = frozenset("images photos".split())
_FILLERS = frozenset("src path url file filename name extra params".split())
_LEAD_WORDS = frozenset(
    "cover hero featured feature lead lede banner header main splash masthead top overlay title "
    "post headline background bg big poster illustration".split()
)
_PREVIEW_WORDS = frozenset(
    "thumbnail thumb teaser preview og open graph social share seo twitter card meta index".split()
)
_OTHER_WORDS = frozenset(
    "author authors avatar logo icon favicon profile bio gallery alt caption credit".split()
)
_JOINED_WORDS = re.compile(r"(images?|img|photos?\b|alt\b)")  # as in "featuredimage"
FOR_AN_IMAGE = re.compile("image|img|photo|picture|cover|banner|thumb|hero", re.IGNORECASE)
UNUSUAL = 4  # the rank of a key that only says "image" among unknown words


@dataclass(frozen=True)
class FrontMatter:
    syntax: str = ""  # yaml, toml, json or javascript; empty where the post has none
    start: int = 0  # of what stands between the fences
    end: int = 0
    body_start: int = 0
    values: dict[Key, str] = field(default_factory=dict)  # an empty list or a null is ""

    def texts(self, key: Key | None) -> list[str]:
        """Return the value at a key, or the members of the list there."""
        found = (
            value
            for place, value in self.values.items()
            if place == key or (place[:-1] == key and place[-1].isdecimal())
        )
        return [value for value in found if value.strip()]

    def keys_named(self, names: list[str]) -> list[Key]:
        """Return the keys that have these names, in their order. `a.b` names a nested one."""
        spelled: dict[str, Key] = {}
        for place in sorted(self.values, key=len):
            key = place[:-1] if place[-1].isdecimal() and len(place) > 1 else place
            spelled.setdefault(plain_name("".join(key)), key)
            if key[0].lower() in _WRAPPERS:
                spelled.setdefault(plain_name("".join(key[1:])), key)
        return [spelled[name] for name in map(plain_name, names) if name in spelled]

    def filled_key(self, names: list[str]) -> Key | None:
        return next(filter(self.texts, self.keys_named(names)), None)

    def lead_key(self, chosen: str = "") -> Key | None:
        """Return the key that holds the lead image: the `chosen` one, or the most usual."""
        pictures = [
            key for key, value in self.values.items() if is_picture(value) or URL.match(value)
        ]
        if chosen:
            wanted = plain_name(chosen)
            ways = ((key, key[:end]) for key in pictures for end in range(1, len(key) + 1))
            return next((key for key, way in ways if plain_name("".join(way)) == wanted), None)
        ranks = {}
        for key in pictures:
            rank = lead_rank(key)
            if key[0] == "resources":  # Hugo's: {name: featured-image, src: a.jpg}
                rank = lead_rank((self.values.get((*key[:-1], "name"), ""),))
            # A URL with no suffix is a picture only under a key that says so.
            is_sure = is_picture(self.values[key])
            if rank is not None and (is_sure or (rank < UNUSUAL and FOR_AN_IMAGE.search(str(key)))):
                ranks[key] = not is_sure, rank
        return min(ranks, key=ranks.__getitem__, default=None)

    def alt_key(self, lead: Key) -> Key | None:
        """Return the key for the alt text of the image at `lead`, such as `cover.alt`."""
        allowed = _words(lead) | _IMAGE_WORDS | _FILLERS | {"alt", "text"}
        keys = (key for key in self.values if "alt" in _words(key) and _words(key) <= allowed)
        return next((key for key in keys if key[: len(lead) - 1] == lead[:-1]), None)


@lru_cache(maxsize=1024)
def lead_rank(key: Key) -> int | None:
    """Return how usual a key is for a lead image, from 0 to `UNUSUAL`; None if it is for none."""
    words = _words(key)
    telling = words - _IMAGE_WORDS - _LIST_WORDS - _FILLERS
    if words & _OTHER_WORDS:
        return None
    if not telling:
        return 0 if words & _IMAGE_WORDS else 2 if words & _LIST_WORDS else None
    if telling <= _LEAD_WORDS:
        return 1
    if telling <= _LEAD_WORDS | _PREVIEW_WORDS:
        return 3
    return UNUSUAL if words & _IMAGE_WORDS else None


def read_front_matter(source: str, is_mdx: bool = False) -> FrontMatter:
    import yaml

    try:
        if found := _FENCED.match(source):
            syntax = "yaml" if found["yaml"] else "toml"
            tree = _yaml(found["inside"]) if found["yaml"] else tomllib.loads(found["inside"])
            start, end, body_start = *found.span("inside"), found.end()
        elif re.match(r'\{\s*"', source):
            tree, end = json.JSONDecoder().raw_decode(source)
            syntax, start, body_start = "json", 0, end
        elif found := _UNFENCED.match(source):
            syntax, tree = "yaml", _yaml(found["inside"])
            start, end, body_start = 0, found.end("inside"), found.end()
        else:
            return _exported(source) if is_mdx else FrontMatter()
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"its front matter is not valid: {one_line(error)}") from None
    if not isinstance(tree, dict | yaml.MappingNode | None):  # Prose between two rules.
        return FrontMatter()
    values = dict(islice(_flat(tree, ()), _MOST_VALUES))
    values.pop((), None)
    return FrontMatter(syntax, start, end, body_start, values)


def _exported(source: str) -> FrontMatter:
    """Read the strings of `export const meta = {...}`, which Next's MDX has for front matter."""
    if not (found := _EXPORT.search(source[:10_000].replace("\r", ""))):
        return FrontMatter()
    properties = _PROPERTY.findall(found[1])
    values: dict[Key, str] = {
        (name,): re.sub(r"\\(.)", r"\1", text) for name, _, text in properties
    }
    return FrontMatter("javascript", values=values)


def _yaml(text: str) -> Any:
    """Return YAML's nodes and not its values, so that `title: 1.10` and `title: No` stay text."""
    import yaml

    quick = len(text) < _SAFE_FOR_LIBYAML and yaml.__with_libyaml__
    return yaml.compose(text, yaml.CSafeLoader if quick else yaml.SafeLoader)


def _flat(tree: Any, key: Key) -> Iterator[tuple[Key, str]]:
    import yaml

    if isinstance(tree, yaml.MappingNode):
        tree = {name.value: node for name, node in tree.value if isinstance(name.value, str)}
    elif isinstance(tree, yaml.Node):
        tree = None if tree.tag.endswith(":null") else tree.value
    if not isinstance(tree, dict | list):
        yield key, "" if tree is None else str(tree)
    elif not tree or len(key) == _DEEPEST:
        yield key, ""
    else:
        for name, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _flat(child, (*key, str(name)))


@lru_cache(maxsize=1024)
def _words(key: Key) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", " ".join(key)).lower()
    return frozenset(re.findall(r"[a-z]+", _JOINED_WORDS.sub(r" \1 ", spaced)))
