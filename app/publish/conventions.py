"""The keys and the forms that a site already uses, as its other posts show them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from standfirst.data.corpora.entry import ImageRef
from standfirst.data.corpora.files import Document
from standfirst.data.corpora.front_matter import (
    FOR_AN_IMAGE,
    SUBTITLE_KEYS,
    SUMMARY_KEYS,
    UNUSUAL,
    Key,
    lead_rank,
)
from standfirst.data.corpora.posts import Post
from standfirst.data.errors import BadInput
from standfirst.publish.front_matter import is_free

_SUBTITLE_SHARE = 0.25  # of the posts: with no summary anywhere, the subtitle then serves as one


@dataclass(frozen=True)
class LinkForm:
    """A link is `prefix` and the file's path from `base`, or from the post's folder without one."""

    prefix: str
    base: str | None


class Conventions:
    """A post follows the nearest posts that have an answer: sections of one site may differ."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._votes: dict[tuple[Path, object], Counter[Any]] = defaultdict(Counter)
        self._posts = self._subtitles = 0
        for document in documents:
            with suppress(BadInput):  # A post that cannot be read has no say.
                self._learn(Post.open(document.path, document.finder, document.columns))

    def summary_key(self, post: Post) -> Key | None:
        """Return the key for the post's summary; None if it has one."""
        chosen = post.columns.summary
        names = [chosen] if chosen else list(SUMMARY_KEYS)
        usual = self._usual(post, "summary")
        if not (chosen or usual) and self._subtitles >= _SUBTITLE_SHARE * self._posts:
            names, usual = names + SUBTITLE_KEYS, self._usual(post, "subtitle")
        if post.front.filled_key(names):
            return None
        default = tuple(chosen.split(".")) if chosen else ("description",)
        return _best_key(post, post.front.keys_named(names), usual, default)

    def lead_key(self, post: Post) -> Key | None:
        """Return the key for the post's lead image; None if it has one."""
        if post.lead():
            return None
        usual = self._usual(post, "lead")
        if chosen := post.columns.gold_images:
            return _best_key(post, post.front.keys_named([chosen]), usual, tuple(chosen.split(".")))
        is_zola = post.front.syntax == "toml" and (post.finder.root / "templates").is_dir()
        default = ("extra", "image") if is_zola else ("image",)
        # An empty thumbnail is no lead image where the site has a key for that.
        empty = [key for key in _empty_lead_keys(post) if not usual or key in usual]
        return _best_key(post, empty, usual or self._usual(post, "empty lead"), default)

    def lead_alt_key(self, post: Post, lead: Key) -> Key | None:
        """Return the key for a lead's alt text; None if it is filled, or there is none."""
        key = post.front.alt_key(lead)
        return _best_key(post, [key] if key else [], self._usual(post, lead), None)

    def quote(self, post: Post, key: Key) -> str:
        return str(next(iter(self._usual(post, ("quote", key, post.front.syntax))), '"'))

    def link(self, post: Post, image: ImageRef, written: str) -> str:
        """Return the link to an image for the front matter. `written` is the body's link to it."""
        for link in self._links(post, image.path or "", written):
            for spelling in link, quote(link):
                if post.find(spelling).identity == image.identity:
                    return spelling
        return written

    def _links(self, post: Post, path: str, written: str) -> Iterator[str]:
        folder = os.path.realpath(post.path.parent)
        is_beside = os.path.normpath(os.path.join(folder, unquote(written))) == path
        for form in self._usual(post, "link") if path else []:
            if form.base is None and (is_beside or Path(path).is_relative_to(folder)):
                relative = Path(os.path.relpath(path, folder)).as_posix()
                yield relative if relative.startswith("../") else form.prefix + relative
            elif form.base is not None and Path(path).is_relative_to(form.base):
                yield form.prefix + Path(path).relative_to(form.base).as_posix()
        yield unquote(written)

    def _usual(self, post: Post, question: object) -> list[Any]:
        """Return the answers of the nearest posts that have any, the most common first."""
        for folder in post.path.parents:
            if votes := self._votes.get((folder, question)):
                return [answer for answer, _ in votes.most_common()]
        return []

    def _learn(self, post: Post) -> None:
        answers: list[tuple[object, object]] = []
        chosen = post.columns.summary
        summaries = post.front.keys_named([chosen] if chosen else SUMMARY_KEYS)
        subtitles = post.front.keys_named(SUBTITLE_KEYS)
        answers += [("summary", key) for key in summaries]
        answers += [("subtitle", key) for key in subtitles]
        answers += [("empty lead", key) for key in _empty_lead_keys(post)]
        keys = [*summaries, *subtitles]
        if (key := post.lead_key) and key[0] != "resources":
            answers.append(("lead", tuple("0" if step.isdecimal() else step for step in key)))
            keys.append(key)
            if form := _link_form(post, post.front.values[key]):
                answers.append(("link", form))
            if alt_key := post.front.alt_key(key):
                answers.append((key, alt_key))
                keys.append(alt_key)
        for key in filter(post.front.texts, keys):
            answers.append((("quote", key, post.front.syntax), _quote_mark(post, key)))
        for folder in post.path.parents:
            for question, answer in answers:
                self._votes[folder, question][answer] += 1
        self._posts += 1
        self._subtitles += bool(subtitles)


def _best_key(post: Post, present: list[Key], usual: list[Key], default: Key | None) -> Key | None:
    """Prefer an empty key that the post has, and of those the one that the site fills."""
    shared = [key for key in usual if any(key[: len(empty)] == empty for empty in present)]
    key = next(iter([*shared, *present, *usual]), default)
    return key if key and is_free(post.front, key) else None


def _empty_lead_keys(post: Post) -> list[Key]:
    ranks = {key: lead_rank(key) for key, value in post.front.values.items() if not value.strip()}
    ranked = {key: rank for key, rank in ranks.items() if rank is not None and rank < UNUSUAL}
    # An empty `header` or `title` may be meant for anything.
    keys = [key for key in ranked if FOR_AN_IMAGE.search(" ".join(key))]
    keys.sort(key=ranked.__getitem__)
    return [(*key, "0") if key[-1].lower() in ("images", "photos") else key for key in keys]


def _link_form(post: Post, link: str) -> LinkForm | None:
    path = post.find(link).path
    if not path or not os.path.isfile(path):
        return None
    if os.path.realpath(post.path.parent / unquote(link)) == path and not link.startswith("/"):
        return LinkForm("./" if link.startswith("./") else "", None)
    steps, parts = unquote(link).split("/"), list(Path(path).parts)
    while steps and parts and steps[-1] == parts[-1]:
        del steps[-1], parts[-1]
    return LinkForm("".join(f"{step}/" for step in steps), str(Path(*parts)))


def _quote_mark(post: Post, key: Key) -> str:
    name = next(step for step in reversed(key) if not step.isdecimal())
    written = post.source[post.front.start : post.front.end]
    found = re.search(rf"""(?m)^[ \t]*{re.escape(name)}\s*[:=][\s\[-]*(["']?)""", written)
    return found[1] if found else '"'
