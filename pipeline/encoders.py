"""The frozen image and text towers: SigLIP, CLIP, and BLIP-2's ViT with its Q-Former."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor

from standfirst.data.precision import autocast, best_device, choose_precision, freeze_linears
from standfirst.data.weights import load_pretrained, load_tokenizer, model_type, transformers

_CLASSES = {
    "siglip": "SiglipModel",
    "clip": "CLIPModel",
    "blip-2": "Blip2VisionModelWithProjection",
}


class _Tower:
    def __init__(self, folder: Path, precision: str, unused: str) -> None:
        self.kind = model_type(folder)
        self.device = best_device()
        self.model: Any = load_pretrained(_CLASSES[self.kind], folder)
        setattr(self.model, unused, None)
        # int8 keeps the direction of SigLIP's embeddings. It is unproven on the others' weights.
        safe = ("bf16", "int8") if self.kind == "siglip" else ("bf16",)
        self.precision = choose_precision(precision, self.device, *safe)
        skip = ("head", "qformer", "visual_projection", "text_projection")
        freeze_linears(self.model.to(self.device), self.precision, skip)


class ImageTower(_Tower):
    def __init__(self, folder: Path, precision: str, grid: int) -> None:
        super().__init__(folder, precision, unused="text_model")
        self.grid = grid
        self.side: int = self.model.config.vision_config.image_size
        self.processor = transformers().AutoImageProcessor.from_pretrained(folder)

    def pixels(self, image: Image) -> Tensor:
        pixels: Tensor = self.processor(images=image, return_tensors="pt")["pixel_values"][0]
        return pixels

    @torch.inference_mode()
    def __call__(self, pixels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Visual tokens [images, tokens, width], and embeddings of unit length [images, width]."""
        model, batch = self.model, torch.stack(pixels).to(self.device)
        with autocast(self.precision, self.device):
            output = model.vision_model(batch)
            states, embedding = output.last_hidden_state, output.pooler_output
            if self.kind == "blip-2":  # Eq. 1: the Q-Former's own output, before any projection
                queries = model.query_tokens.expand(len(batch), -1, -1)
                tokens = model.qformer(query_embeds=queries, encoder_hidden_states=states)[0]
            else:
                tokens = torch.cat([embedding[:, None].float(), self._pooled(states.float())], 1)
            if self.kind == "clip":
                embedding = model.visual_projection(embedding)
        return tokens.float().cpu(), F.normalize(embedding.float(), dim=-1).cpu()

    def _pooled(self, states: Tensor) -> Tensor:
        """The patches, without any class token, averaged over a grid of cells."""
        side = int(states.shape[1] ** 0.5)
        patches = states[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
        return F.adaptive_avg_pool2d(patches, self.grid).flatten(2).transpose(1, 2)


class TextTower(_Tower):
    def __init__(self, folder: Path, precision: str) -> None:
        super().__init__(folder, precision, unused="vision_model")
        self.tokenizer = load_tokenizer(folder)
        self.logit_scale = float(self.model.logit_scale.detach().exp())

    @torch.inference_mode()
    def __call__(self, texts: list[str]) -> Tensor:
        """Embeddings of unit length. SigLIP was trained on padding to the full length, unmasked."""
        ids = self.tokenizer(
            texts,
            padding="max_length" if self.kind == "siglip" else "longest",
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            split_special_tokens=True,
            return_tensors="pt",
        )["input_ids"]
        with autocast(self.precision, self.device):
            embedding = self.model.text_model(ids.to(self.device)).pooler_output
            if self.kind == "clip":
                embedding = self.model.text_projection(embedding)
        return F.normalize(embedding.float(), dim=-1).cpu()
