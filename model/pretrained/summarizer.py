"""Summaries by any sequence-to-sequence or chat model that transformers loads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import Recipe
from standfirst.data.samples import Sample
from standfirst.data.text import with_stop
from standfirst.model.decoding import Limits
from standfirst.model.editing.drafts import Draft
from standfirst.model.editing.editor import Edited, Editor, edits, window_note
from standfirst.model.editing.story import Story
from standfirst.model.interfaces import GeneratedSummary
from standfirst.runtime.devices import best_device, if_out_of_memory
from standfirst.runtime.precision import choose_precision
from standfirst.runtime.weights import load_pretrained, load_tokenizer, model_folder, transformers

_MOST_TOKENS = 2048  # of a prompt, however many the model could take
_PROMPT_TOKENS = 96  # kept for a chat's instruction and markers
_LONGEST_TOKEN = 12  # characters, as a generous mean: what lies further is never tokenised
_REQUEST = (
    "{article}\n\nSummarise the article above in {length}, in its own language. Use only what it "
    "says, do not repeat its headline, and answer with the summary alone."
)


class PretrainedSummarizer:
    """Drafts come from `generate`, an article at a time, and are edited as BART's are."""

    def __init__(self, recipe: Recipe) -> None:
        folder = model_folder(recipe.model.text, "model.text")
        self.settings, self.lowercase = recipe.decode, recipe.model.lowercase
        if self.settings.precision == "int8":
            raise StandfirstError("decode.precision=int8 is for BART alone: use auto, bf16 or fp32")
        self.device = best_device()
        precision = choose_precision(self.settings.precision, self.device, "bf16")
        self.tokenizer = load_tokenizer(folder)
        self.chats = _is_chat_model(folder, self.tokenizer, recipe.model.text)
        kind = "AutoModelForCausalLM" if self.chats else "AutoModelForSeq2SeqLM"
        dtype = "bfloat16" if precision == "bf16" else "float32"
        self.model = load_pretrained(kind, folder, dtype).to(self.device)
        tasks = getattr(self.model.config, "task_specific_params", None) or {}
        task = tasks.get("summarization", {})
        self.prefix = task.get("prefix") or ""
        generation = self.model.generation_config.to_diff_dict() | task
        if self.chats:  # Its lengths and its repeats would count the article.
            generation = {"no_repeat_ngram_size": 0, "length_penalty": 1.0}
        self.editor = Editor(self.settings, edits(self.settings, recipe))
        self.limits = Limits.of(self.editor, generation)
        self.window = self._window()

    def __call__(self, samples: Sequence[Sample]) -> Iterator[dict[int, GeneratedSummary]]:
        """Yield each result under its sample's index."""
        for index, sample in enumerate(samples):
            screened = self.editor.screen(sample)
            with if_out_of_memory("lower decode.beams, or name a smaller model.text"):
                edited = self._edited(screened) if isinstance(screened, Story) else screened
            yield {index: GeneratedSummary(edited.summary, [], edited.notes)}

    def _window(self) -> int:
        """Return the most tokens of an article that the model reads."""
        config = self.model.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or _MOST_TOKENS
        most = min(positions, self.tokenizer.model_max_length, _MOST_TOKENS)
        if self.chats:
            return int(max(most - _PROMPT_TOKENS - self.limits.max_length, most // 4))
        return int(most - len(self.tokenizer(self.prefix).input_ids) - 2)

    def _edited(self, story: Story) -> Edited:
        article = story.as_prose() if self.editor.enabled else story.article
        text = f"{with_stop(article.title)}\n\n{article.text}" if article.title else article.text
        text = text.lower() if self.lowercase else text
        start = text[: _LONGEST_TOKEN * self.window]
        tokens = self.tokenizer(start, add_special_tokens=False).input_ids
        # Decoding also drops any marker, such as the end of a turn, that the article spells out.
        shown = self.tokenizer.decode(tokens[: self.window], skip_special_tokens=True)
        edited = self.editor.finish(story, self._drafts(shown, len(tokens)))
        if len(tokens) <= self.window and start == text and not story.truncated:
            return edited
        return replace(edited, notes=[*edited.notes, window_note(len(shown.split()))])

    @torch.inference_mode()
    def _drafts(self, article: str, article_tokens: int) -> list[Draft]:
        prompt, limits = self._prompt(article).to(self.device), self.limits
        beams = self.settings.beams
        if beams == "auto":  # `generate` reads a chat's whole prompt again for each beam.
            beams = 1 if self.chats else 5
        search = {"length_penalty": limits.length_penalty, "early_stopping": True}
        outputs = self.model.generate(
            input_ids=prompt.input_ids,
            attention_mask=prompt.attention_mask,
            do_sample=False,
            num_beams=beams,
            num_return_sequences=beams,
            min_new_tokens=min(limits.min_length_for(article_tokens), limits.max_length - 1),
            max_new_tokens=limits.max_length,
            no_repeat_ngram_size=limits.no_repeat_ngram,
            **(search if beams > 1 else {}),
        )
        written = outputs[:, prompt.input_ids.shape[1] if self.chats else 1 :].tolist()
        return [self._draft(tokens) for tokens in written]

    def _draft(self, tokens: list[int]) -> Draft:
        ended = tokens[: self.limits.max_length - 1][-1] in self.tokenizer.all_special_ids
        cut = len(tokens) >= self.limits.max_length and not ended
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        return Draft(text.replace("<n>", " ").strip(), cut)  # Pegasus writes <n> for a new line.

    def _prompt(self, article: str) -> Any:
        if not self.chats:
            return self.tokenizer(self.prefix + article, return_tensors="pt", truncation=True)
        asked = self.settings.word_range()
        length = f"{asked.least} to {asked.most} words" if asked else "two or three sentences"
        chat = [{"role": "user", "content": _REQUEST.format(article=article, length=length)}]
        return self.tokenizer.apply_chat_template(
            chat,
            add_generation_prompt=True,
            enable_thinking=False,
            return_dict=True,
            return_tensors="pt",
        )


def _is_chat_model(folder: Path, tokenizer: Any, name: str) -> bool:
    """Tell a chat model from a sequence-to-sequence one, and refuse any other."""
    try:
        config = transformers().AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except ValueError:
        raise StandfirstError(f"model.text={name} is of a kind that transformers lacks") from None
    if not config.is_encoder_decoder and not tokenizer.chat_template:
        raise StandfirstError(
            f"model.text={name} is neither a sequence-to-sequence model nor one with a chat "
            "template, so it cannot summarise: name one such as facebook/bart-large-cnn"
        )
    return not config.is_encoder_decoder
