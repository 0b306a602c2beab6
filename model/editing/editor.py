"""What every summarizer does before and after its model: it decides whether an article can be
summarised, and makes the model's drafts into a summary that can be published."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from standfirst.data.recipe import Recipe
from standfirst.data.samples import Sample
from standfirst.data.settings.decoding import DecodeSettings, WordRange
from standfirst.model.editing.candidates import candidates, is_sound, traced
from standfirst.model.editing.capitals import cased_like
from standfirst.model.editing.composition import Composer
from standfirst.model.editing.drafts import Draft, Reader
from standfirst.model.editing.language import language_of
from standfirst.model.editing.prose import prose_sentences
from standfirst.model.editing.salience import Salience
from standfirst.model.editing.standing import leans_back
from standfirst.model.editing.story import Story

TOKENS_PER_WORD = 1.3
_TOO_SHORT = 40  # words of prose: given no more, a model makes things up
_USUAL = WordRange(25, 50)  # where neither the user nor the model suggests a length
_RECOMPOSED = 3.0  # points of expected ROUGE-1 that a sound draft is given up for
_GROUNDED = 0.75  # the share of a sentence's words that two of the article's must account for


@dataclass(frozen=True)
class Edited:
    summary: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Editor:
    settings: DecodeSettings
    enabled: bool  # If not, the model's best draft is the summary.
    learned_length: WordRange | None = None  # of the references that the model was tuned on

    @property
    def tuned(self) -> bool:
        return self.learned_length is not None

    def screen(self, sample: Sample) -> Story | Edited:
        """Return the article as a story to draft from, or its result if no model should see it."""
        article = sample.article
        if not self.enabled and (article.title or article.text):
            return Story(article, [], english=True, aliases=[])
        if not article.text.strip():
            return Edited("", ["There is no summary, since the article has no text."])
        known = self.settings.languages.split(",")
        prose = prose_sentences(article)
        language = language_of(" ".join(prose) or article.text, ["en", *known])
        if language not in known and known != ["any"]:
            return Edited("", [_foreign_note(language, known)])
        if not prose:
            return Edited("", ["There is no summary, since the article has no sentence of prose."])
        aliases = list(dict.fromkeys(mention["label"] for mention in sample.mentions))
        story = Story(article, prose, language == "en", aliases, self.tuned)
        # Some scripts have no spaces between words.
        words = max(len(" ".join(prose).split()), sum(map(len, prose)) // 8)
        return story if words > _TOO_SHORT else self._own_words(story)

    def finish(self, story: Story, drafts: Sequence[Draft], read: Reader | None = None) -> Edited:
        """Make a summary of the model's drafts, which come best first."""
        if not self.enabled:
            return Edited(drafts[0].text if drafts else "")
        salience = Salience(story, [draft.text for draft in drafts])
        if asked := self.settings.word_range():
            edited = _as_asked(self._composed(story, drafts, salience, asked, read), asked)
        else:
            edited = self._at_natural_length(story, drafts, salience)
        written = " ".join(draft.text for draft in drafts)
        if story.article.text.islower():
            return replace(edited, summary=cased_like(edited.summary, written))
        if written.islower():
            return replace(edited, summary=cased_like(edited.summary, story.article.text))
        return edited

    def _at_natural_length(
        self, story: Story, drafts: Sequence[Draft], salience: Salience
    ) -> Edited:
        """Keep a sound draft whole, unless other sentences at its length promise much more."""
        sound = [" ".join(d.sentences()) for d in drafts if self._is_publishable(d, story)]
        if sound and self.tuned:
            return Edited(sound[0])
        length = self._length_like(drafts)
        composed = self._composed(story, drafts, salience, length)
        merits = {text: salience.expected_rouge(text, length.most) for text in sound}
        if composed and composed not in merits:
            merits[composed] = salience.expected_rouge(composed, length.most) - _RECOMPOSED
        if merits:
            return Edited(max(merits, key=merits.__getitem__))
        if longer := self._composed(story, drafts, salience, WordRange(1, _USUAL.most)):
            return Edited(longer, [f"No whole sentence fits in {length.most} words."])
        return Edited("", ["There is no summary, since no sentence stands alone under the title."])

    def _own_words(self, story: Story) -> Edited:
        asked = self.settings.word_range()
        whole = Draft(" ".join(story.prose))
        if self._stands_alone(whole, story) and (not asked or _words(whole.text) <= asked.most):
            summary = " ".join(whole.sentences())
        else:
            summary = self._composed(story, [], Salience(story, []), asked or _USUAL)
        outcome = "these are its own words" if summary else "there is no summary"
        return Edited(summary, [f"The article is too short to summarise, so {outcome}."])

    def _composed(
        self,
        story: Story,
        drafts: Sequence[Draft],
        salience: Salience,
        length: WordRange,
        read: Reader | None = None,
    ) -> str:
        pool = candidates(drafts, story, salience, length.most, read)
        return Composer(story, salience).best(pool, length)

    def _is_publishable(self, draft: Draft, story: Story) -> bool:
        if not self._stands_alone(draft, story):
            return False
        if self.learned_length:
            return _words(" ".join(draft.sentences())) <= self.learned_length.most
        return all(traced(text, set(), story).grounding >= _GROUNDED for text in draft.sentences())

    def _stands_alone(self, draft: Draft, story: Story) -> bool:
        sentences = draft.sentences()
        if not sentences or (story.english and leans_back(sentences[0])):
            return False
        repeats = any(first == second for first, second in pairwise(sorted(sentences)))
        return not repeats and all(is_sound(sentence, story) for sentence in sentences)

    def _length_like(self, drafts: Sequence[Draft]) -> WordRange:
        """Return the length to compose at when none was asked for: about the model's own."""
        drafted = _words(drafts[0].text) if drafts else 0
        length = self.learned_length or _USUAL
        if not self.tuned and drafted:
            length = WordRange(int(0.85 * drafted), max(int(1.1 * drafted), _USUAL.least))
        if self.settings.max_length == "auto":
            return length
        most = min(length.most, int((self.settings.max_length - 3) / TOKENS_PER_WORD))
        return WordRange(min(length.least, most // 2), most)


def _as_asked(summary: str, asked: WordRange) -> Edited:
    if not summary:
        note = f"There is no summary: no sentence that stands alone fits in {asked.most} words."
        return Edited("", [note])
    if _words(summary) < asked.least:
        note = f"The summary has only {_words(summary)} words: no further sentence fits well."
        return Edited(summary, [note])
    return Edited(summary)


def edits(settings: DecodeSettings, trained: Recipe) -> bool:
    """Tell whether summaries are edited. `auto` edits all but those of a model that was made with
    none of our additions: a checkpoint of `paper` need not have the setting in its recipe."""
    if settings.words:
        return True
    if settings.edit != "auto":
        return settings.edit
    return trained.model.calibrate or trained.model.join or trained.train.start_competes


def window_note(words: int) -> str:
    return (
        f"The article is too long for the model, which read only about its first {words:,} words."
    )


def _foreign_note(language: str, known: Sequence[str]) -> str:
    return (
        f"There is no summary, since the article seems to be in the language '{language}' and the "
        f"model knows {', '.join(known)}. If model.text knows it, add it to decode.languages."
    )


def _words(text: str) -> int:
    return len(text.split())
