"""The pretrained captioner. The model describes, and is never told a name: told one, it invents.

Names and signs enter afterwards, copied from the gallery and from `ocr`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from standfirst.data.batches import batched
from standfirst.data.detections import Detection
from standfirst.data.samples import ImageSample
from standfirst.data.settings.captions import CaptionSettings
from standfirst.model.alt_text import kinds, signs
from standfirst.model.alt_text.adapter import load_openers
from standfirst.model.alt_text.describer import Describer
from standfirst.model.alt_text.headings import quotable
from standfirst.model.alt_text.people import listed, named
from standfirst.model.alt_text.smolvlm.export import can_export
from standfirst.model.alt_text.smolvlm.model import SmolVLM
from standfirst.model.alt_text.vision_language import SIDE, VisionLanguageModel
from standfirst.model.alt_text.wording import Wording, first_clause, shortened
from standfirst.runtime.devices import if_out_of_memory

DESCRIBE = "Provide a one-sentence caption for the provided image."
_READ_HEADING = "What is the title at the top of this image?", ' The title is "'
_READ_SIGN = "What does the largest text in this image say?", ' It says "'
_READING_TOKENS = 14
_CHARACTERS_A_TOKEN = 3.5  # fewer than in common words, so that no sentence that fits is cut
_SHORTEST_DESCRIPTION = 20  # characters, which names and a heading must leave


@dataclass(frozen=True)
class PreparedImage:
    pixels: Image.Image
    detections: list[Detection]


@dataclass
class Draft:
    """What is known of an image so far."""

    seen: Any  # the image, as the model keeps it
    detections: list[Detection]
    lines: list[signs.Line]
    kind: kinds.Kind | None = None  # None for a photo or a drawing
    description: str = ""  # with no final stop
    reading: str = ""  # the model's, of the heading or the largest sign


class _Quotation:
    """The rule for a reading: anything, up to the closing quotation mark."""

    def allows(self, text: str) -> bool:
        return True

    def is_complete(self, text: str) -> bool:
        return '"' in text or "\n" in text

    def accepts(self, text: str) -> bool:
        return True


class PretrainedCaptioner:
    def __init__(
        self, model: Describer[Any], settings: CaptionSettings, openers: Iterable[str] = ()
    ) -> None:
        """`openers` are further first words, which a tuned model has learned."""
        self.model, self.settings = model, settings
        self._wording = Wording(model.vocabulary.is_name, openers, settings.max_characters)

    @classmethod
    def load(
        cls, pretrained: Path, settings: CaptionSettings, adapter: Path | None = None
    ) -> "PretrainedCaptioner":
        load = SmolVLM.load if can_export(pretrained) else VisionLanguageModel
        with if_out_of_memory("choose a smaller caption.pretrained"):
            model = load(pretrained, settings.pretrained_precision, adapter)
        return cls(model, settings, load_openers(adapter) if adapter else [])

    def prepare(self, sample: ImageSample) -> PreparedImage:
        return PreparedImage(self.model.shrunk(sample.image.decode(SIDE)), sample.detections)

    def __call__(self, prepared: Sequence[PreparedImage]) -> list[str]:
        if not prepared:
            return []
        captions, limit = [], self.settings.max_characters
        batches = math.ceil(len(prepared) / self.model.batch_size)
        even_size = math.ceil(len(prepared) / batches)
        with if_out_of_memory("lower caption.beams, or choose a smaller caption.pretrained"):
            for batch in batched(prepared, even_size):
                captions += [compose(draft, limit) for draft in self.drafts(batch)]
        return captions

    def drafts(self, images: Sequence[PreparedImage]) -> list[Draft]:
        """Ask the model about each image: what kind it is, what it shows, and what it says."""
        all_seen = self.model.see([image.pixels for image in images])
        drafts = [
            Draft(seen, image.detections, signs.lines_of(image.detections))
            for seen, image in zip(all_seen, images, strict=True)
        ]
        with_text = [draft for draft in drafts if draft.lines and self.model.takes_questions]
        self._classify(with_text)
        self._describe([draft for draft in drafts if not draft.kind or draft.kind.described])
        self._read([draft for draft in with_text if draft.kind or _has_unquoted_sign(draft)])
        return drafts

    def _classify(self, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        prompt = self.model.prompt(kinds.QUESTION) + kinds.ANSWER
        answers = self.model.next_word([draft.seen for draft in drafts], prompt, kinds.WORDS)
        for draft, probabilities in zip(drafts, answers, strict=True):
            draft.kind = kinds.kind_of(probabilities)

    def _describe(self, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        limit = self.settings.max_characters
        answers = self.model.answers(
            [draft.seen for draft in drafts],
            [self.model.prompt(DESCRIBE)] * len(drafts),
            [f" {draft.kind.name} of" if draft.kind else "" for draft in drafts],
            self._wording,
            self.settings.beams,
            round(limit / _CHARACTERS_A_TOKEN),
            tuned=True,  # An adapter has learned only to describe.
        )
        for draft, answer in zip(drafts, answers, strict=True):
            lines = [] if draft.kind else draft.lines  # A graphic quotes its heading alone.
            draft.description = signs.checked(self._wording.repaired(answer), lines)

    def _read(self, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        asked = [_READ_HEADING if draft.kind else _READ_SIGN for draft in drafts]
        answers = self.model.answers(
            [draft.seen for draft in drafts],
            [self.model.prompt(question) + start for question, start in asked],
            [""] * len(drafts),
            _Quotation(),
            1,
            _READING_TOKENS,
        )
        for draft, answer in zip(drafts, answers, strict=True):
            draft.reading = answer.partition('"')[0]


def compose(draft: Draft, limit: int) -> str:
    """Write the sentence. Where not all fits, the description gives way to names and signs."""
    room = limit - len(".")
    description = draft.description
    if draft.kind:
        description = _with_heading(draft, draft.kind, room)
    description, unplaced = named(description, draft.detections)
    while len(_pictured(unplaced)) > room - _SHORTEST_DESCRIPTION:
        unplaced.pop()
    names = _pictured(unplaced)
    room -= len(names)
    sign = "" if draft.kind or '"' in description else _sign(draft, room // 2)
    sentence = shortened(description, room - len(sign))
    return f"{sentence}{sign}{names}." if sentence else ""


def _sign(draft: Draft, room: int) -> str:
    """Mention a photo's largest text, if the model and `ocr` read all of it alike."""
    words = signs.agreed(draft.reading, signs.prominent(draft.lines), share=1)
    mention = f', with the text "{words}"'
    return mention if words and len(mention) <= room else ""


def _with_heading(draft: Draft, kind: kinds.Kind, room: int) -> str:
    description = draft.description.replace(" of a computer screen", "") or kind.name
    texts, is_heading = quotable(draft.reading, draft.lines)
    what = shortened(first_clause(description), room // 2) or kind.name
    opening = f"{what} {kind.heading if is_heading else 'with the text'} "
    room -= len(opening)
    texts = [text.rstrip(".,:;") for text in texts]
    if not texts or not (first := shortened(texts[0], room - len('""'))):
        return description
    quoted = [f'"{first}"']
    for text in texts[1:]:
        if len(listed([*quoted, f'"{text}"'])) <= room:
            quoted.append(f'"{text}"')
    return opening + listed(quoted)


def _has_unquoted_sign(draft: Draft) -> bool:
    return '"' not in draft.description and bool(signs.prominent(draft.lines))


def _pictured(names: Sequence[str]) -> str:
    """Name people without saying which of those described they are."""
    if not names:
        return ""
    return f"; {listed(names)} {'is' if len(names) == 1 else 'are'} pictured"
