"""Random models and inputs for tests/gpu and benchmarks/gpu.py: full size on a GPU, else tiny.

Nothing here needs the network, an installation, or more than docs/hardware.md lists.
"""

from types import SimpleNamespace

import numpy as np
import torch

from standfirst.model.bart.network import Bart
from standfirst.model.egms.examples import SEPARATOR, Example
from standfirst.model.egms.network import EGMS, EGMSLayers, TokenShapes, selection_loss
from standfirst.model.training.order import Step
from standfirst.runtime.devices import best_device
from standfirst.runtime.weights import transformers

tf = transformers()
DEVICE = best_device()
FULL = DEVICE.type == "cuda"
VOCABULARY, ENTITIES = (50_265, 100_000) if FULL else (200, 50)
TEXT, SUMMARY, VISUAL = (760, 70, (32, 768)) if FULL else (24, 8, (3, 16))
MAX_IMAGES = 8
BOS, PAD, EOS = 0, 1, 2


def pretrained_bart():
    """BART-large is the configuration's default."""
    torch.manual_seed(0)
    tiny = {"d_model": 32, "init_std": 0.1}
    for side in "encoder", "decoder":
        tiny |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 64}
    config = tf.BartConfig(vocab_size=VOCABULARY, **({} if FULL else tiny))
    return tf.BartForConditionalGeneration(config).eval()


def egms():
    bart = Bart(pretrained_bart())
    vectors = torch.randn(ENTITIES, 200) / 200**0.5
    guidance = EGMSLayers(TokenShapes(VISUAL), vectors, bart.config.d_model)
    return EGMS(bart, guidance, MAX_IMAGES).eval()


def example(number):
    """An article of about MSMO's lengths. Every fourth has no image."""
    rng = np.random.default_rng(number)

    def numbers(most, low, high):
        return rng.integers(low, high, rng.integers(most // 2, most - 1)).tolist()

    images = 0 if number % 4 == 3 else rng.integers(2, MAX_IMAGES + 1)
    return Example(
        text=[BOS, *numbers(TEXT, 4, VOCABULARY), EOS],
        entities=[SEPARATOR, *numbers(TEXT // 3, 0, ENTITIES)] if images else [],
        images=rng.normal(size=(images, *VISUAL)).astype(np.float16),
        target=[BOS, *numbers(SUMMARY, 4, VOCABULARY), EOS],
        teacher=(10 * rng.normal(size=images)).tolist(),
    )


def train_settings(precision):
    """What the trainer reads of `TrainSettings`, which would need pydantic."""
    return SimpleNamespace(
        precision=precision,
        learning_rate=1e-5 if FULL else 1e-3,
        new_learning_rate=1e-5 if FULL else 1e-3,
        clip=1.0,
        max_tokens=16_384,
        start_competes=True,
        save_minutes=30,
        keep=1,
        seed=0,
    )


class RandomTask:
    """Eq. 16 on two of those articles, for training and validation alike."""

    loss_names = "summary", "selection"
    validation_size = 2

    def __init__(self, model):
        self.model = model

    def steps(self):
        return [Step("tuning", np.arange(2), 1, validates=number == 4) for number in range(5)]

    def trains(self, parameter, phase):
        return True

    def is_pretrained(self, parameter):
        return parameter.startswith("bart.")

    def examples(self, split, indices):
        return [example(number) for number in indices]

    def counts(self, examples):
        return [sum(len(e.target) - 1 for e in examples), sum(bool(e.teacher) for e in examples)]

    def losses(self, examples, phase):
        encoded = self.model.encode(examples, "both")
        summary = self.model.summary_loss(encoded, [e.target for e in examples])
        selection = summary.new_zeros(())
        for article, one in zip(encoded, examples, strict=True):
            if one.teacher:
                teacher = summary.new_tensor(one.teacher)
                selection = selection + selection_loss(
                    article.scores, teacher, 10, "teacher-student"
                )
        return torch.stack([summary, selection])

    def save(self, folder, phase):
        self.model.bart.pretrained.save_pretrained(folder)


def save_encoder(kind, folder):
    """Save SigLIP-base, or BLIP-2's ViT-g and Q-Former: their configurations' defaults."""
    torch.manual_seed(0)
    tiny = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    layers = {} if FULL else tiny
    side = 224 if FULL else 32
    vision = layers | {"image_size": side}
    size = {"height": side, "width": side}
    if kind == "siglip":
        model = tf.SiglipModel(tf.SiglipConfig(text_config=tiny, vision_config=vision))
        processor = tf.SiglipImageProcessor(size=size)
    else:
        vision["initializer_range"] = 0.02
        config = tf.Blip2Config(vision_config=vision, qformer_config=dict(layers))
        model = tf.Blip2VisionModelWithProjection(config)
        torch.nn.init.normal_(model.query_tokens)
        processor = tf.BlipImageProcessor(size=size)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval()


def pixels(count):
    side = 224 if FULL else 32
    return torch.randn(count, 3, side, side, generator=torch.Generator().manual_seed(0))


def transformers_tokens(model, batch):
    """What transformers gives for the first token of SigLIP, or for all of BLIP-2's."""
    output = model.vision_model(batch)
    if isinstance(model, tf.SiglipModel):
        return output.pooler_output[:, None]
    queries = model.query_tokens.expand(len(batch), -1, -1)
    return model.qformer(query_embeds=queries, encoder_hidden_states=output.last_hidden_state)[0]
