"""Filling in one post: its summary, lead image and alt text, where they are empty."""

import codecs
import os
from collections import Counter
from dataclasses import replace

from standfirst.data.corpora.entry import ImageRef
from standfirst.data.corpora.front_matter import Key
from standfirst.data.corpora.image_tags import Slot
from standfirst.data.corpora.markdown import PostFigure
from standfirst.data.corpora.posts import Post
from standfirst.data.errors import BadInput
from standfirst.data.files import encoding_of
from standfirst.publish.conventions import Conventions
from standfirst.publish.front_matter import with_value
from standfirst.publish.quoting import alt_text, markdown_text
from standfirst.publish.results import Proposal

_MARKS = {
    codecs.BOM_UTF8: "utf_8",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
}


class Filling:
    """`source` is the post as it is to be. `notes` say what had no place in it."""

    def __init__(self, post: Post, proposal: Proposal, conventions: Conventions) -> None:
        self.source = post.source
        self.filled = Counter[str]()
        self.notes: list[str] = []
        self.kept = 0  # values for which the post has another
        self.was_applied = False  # A value of the tables stands in the post already.
        self._post, self._conventions = post, conventions
        self._figures = post.figures() if proposal.alt_texts or proposal.lead else []
        self._by_name = {image.name: image for _, image in self._figures}
        self._lead = post.lead()
        if self._lead:
            self._by_name.setdefault(self._lead.name, self._lead)
        alt_texts = {self._image(name).identity: alt for name, alt in proposal.alt_texts.items()}
        unplaced = self._fill_body(alt_texts)
        self._fill_summary(proposal.summary)
        unplaced -= self._fill_lead(proposal, alt_texts)
        for name in proposal.alt_texts:
            if self._image(name).identity in unplaced:
                self.notes.append(f"it has no place for the alt text of {name}")

    def content(self) -> bytes:
        """Return the new bytes, in the post's own encoding."""
        original = self._post.content
        mark = next((mark for mark in _MARKS if original.startswith(mark)), b"")
        encoding = _MARKS.get(mark) or encoding_of(original)
        try:
            if mark + self._post.source.encode(encoding) == original:
                return mark + self.source.encode(encoding)
        except UnicodeEncodeError:
            pass
        raise BadInput("its encoding cannot hold the new text: save it as UTF-8")

    def _image(self, name: str) -> ImageRef:
        """Return the image of this name. An editor may also have typed a path or a bare name."""
        if name in self._by_name:
            return self._by_name[name]
        namesakes = {
            image.identity: image
            for image in self._by_name.values()
            if os.path.basename(image.identity) == name
        }
        return namesakes.popitem()[1] if len(namesakes) == 1 else self._post.find(name)

    def _fill_body(self, alt_texts: dict[str, str]) -> set[str]:
        """Write the alt text of the body's images, and return the images that it lacks."""
        unplaced, edits, wanted = set(alt_texts), {}, []
        for figure, image in self._figures:
            alt = alt_texts.get(image.identity, "")
            slot = figure.slot if isinstance(figure, PostFigure) else None
            expected = figure.alt
            if alt and figure.alt:
                self._keep(figure.alt, alt)
                unplaced.discard(image.identity)
            elif alt and slot:
                unplaced.discard(image.identity)
                try:
                    edits[slot] = self._written(alt, slot)
                    expected = _one_line(alt)
                except BadInput as error:
                    self.notes.append(f"the alt text of {image.name} is left out: {error}")
            wanted.append((figure.links, expected))
        if edits:
            self._replace(edits)
            self._check_body(wanted)
        return unplaced

    def _written(self, alt: str, slot: Slot) -> str:
        quote = self._post.body[slot.start - 1 if slot.start == slot.end else slot.start]
        return slot.before + alt_text(alt, slot.syntax, quote) + slot.after

    def _replace(self, edits: dict[Slot, str]) -> None:
        offset, pieces, position = self._post.front.body_start, [], 0
        for slot in sorted(edits, key=lambda slot: slot.start):
            pieces += [self.source[position : offset + slot.start], edits[slot]]
            position = offset + slot.end
        self.source = "".join([*pieces, self.source[position:]])
        self.filled["alt texts"] += len(edits)

    def _check_body(self, wanted: list[tuple[list[str], str]]) -> None:
        changed = replace(self._post, content=self.source.encode())
        found = [(figure.links, figure.alt) for figure, _ in changed.figures()]
        if found != wanted or changed.prose.paragraphs != self._post.prose.paragraphs:
            raise BadInput("its alt text cannot be written without changing how it reads")

    def _fill_summary(self, summary: str) -> None:
        if not summary:
            return
        if key := self._conventions.summary_key(self._post):
            is_markdown = self._post.renders_markdown_at(key)
            self._set(key, markdown_text(summary) if is_markdown else summary, "summaries")
        else:
            self._keep(" ".join(self._post.summary()), summary)

    def _fill_lead(self, proposal: Proposal, alt_texts: dict[str, str]) -> set[str]:
        """Write the lead image and its alt text, and return the image if that has a place."""
        post, lead, key = self._post, self._lead, self._post.lead_key
        picked = self._image(proposal.lead) if proposal.lead else None
        if picked and (free := self._conventions.lead_key(post)):
            if not (picked.path and os.path.isfile(picked.path)):
                raise BadInput(f"its image {proposal.lead[:200]} is no file of the site")
            links = (figure.links[0] for figure, image in self._figures if image == picked)
            link = self._conventions.link(post, picked, next(links, picked.name))
            self._set(free, link, "lead images")
            lead, key = picked, free
        elif picked:
            self.kept += not lead or lead.identity != picked.identity
        if not (lead and key):
            return set()
        is_picked = picked is not None and picked.identity == lead.identity
        alt = alt_texts.get(lead.identity) or (proposal.lead_caption if is_picked else "")
        if alt and (alt_key := self._conventions.lead_alt_key(post, key)):
            self._set(alt_key, alt, "alt texts")
            return {lead.identity}
        if alt and lead.alt:
            self._keep(lead.alt, alt)
        return {lead.identity} if lead.alt else set()

    def _keep(self, present: str, proposed: str) -> None:
        if _one_line(present) == _one_line(proposed):
            self.was_applied = True
        else:
            self.kept += 1

    def _set(self, key: Key, value: str, what: str) -> None:
        if self._post.front.syntax == "javascript":
            self.notes.append(f"its {key[-1]} is left out: its front matter is code")
            return
        self.source = with_value(self.source, key, value, self._conventions.quote(self._post, key))
        self.filled[what] += 1


def _one_line(text: str) -> str:
    return " ".join(text.split())
