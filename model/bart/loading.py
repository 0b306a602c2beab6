"""BART and its tokenizer from a folder that transformers saved."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from standfirst.data.errors import StandfirstError
from standfirst.model.bart.network import Bart
from standfirst.runtime.weights import load_pretrained, load_tokenizer, model_type


@dataclass(frozen=True)
class LoadedBart:
    bart: Bart
    tokenizer: Any  # a tokenizers.Tokenizer
    generation: dict[str, Any]  # those of transformers' generation settings that the model states
    tokenizer_wrapper: Any = None  # transformers' own, which a frozen model need not have

    def save_tokenizer(self, folder: Path) -> None:
        self.tokenizer_wrapper.save_pretrained(folder)


def load_bart(folder: Path, tuned: bool) -> LoadedBart:
    """Load the model in fp32, as it is trained. `tuned` is whether our trainer has changed it."""
    if (kind := model_type(folder)) != "bart":
        raise StandfirstError(f"model.text must be a BART model, but {folder} is {kind}")
    pretrained = load_pretrained("BartForConditionalGeneration", folder)
    if not hasattr(pretrained.config, "forces_bos"):  # A checkpoint that does not say had <s>.
        pretrained.config.forces_bos = tuned or _generates_bos(pretrained, folder)
    wrapper = load_tokenizer(folder)
    generation = dict(pretrained.generation_config.to_diff_dict())
    return LoadedBart(Bart(pretrained), wrapper.backend_tokenizer, generation, wrapper)


def _generates_bos(pretrained: Any, folder: Path) -> bool:
    """Tell whether the model forces <s>, by its generation settings or by BART's older name."""
    saved = json.loads((folder / "config.json").read_bytes())
    forced = pretrained.generation_config.forced_bos_token_id
    return forced is not None or bool(saved.get("force_bos_token_to_be_generated"))
