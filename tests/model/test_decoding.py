import pytest
import torch
from builders import tiny_bart
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import load_recipe
from standfirst.model.bart.beam_cache import BeamCache, StaticBeamCache
from standfirst.model.bart.beam_search import Search, beam_search
from standfirst.model.bart.network import Bart
from standfirst.model.egms.examples import Example
from standfirst.model.egms.network import EGMS
from standfirst.model.egms.text_model import TextModel

NO_IMAGES = torch.zeros(0, 0, 0).numpy()


def assert_same_as_generate(model, texts, shortest, search, cache=BeamCache):
    with torch.inference_mode():
        encoded = model.eval().encode([Example(t, [], NO_IMAGES, [], []) for t in texts], "none")
        ours = beam_search(
            model.bart, [e.source for e in encoded], [shortest] * len(texts), search, cache
        )
    for text, tokens in zip(texts, ours, strict=True):
        theirs = model.bart.pretrained.generate(
            torch.tensor([text]),
            num_beams=search.beams,
            min_length=shortest,
            max_length=search.max_length,
            length_penalty=search.length_penalty,
            no_repeat_ngram_size=search.no_repeat_ngram,
            early_stopping=True,
            forced_bos_token_id=0,
            forced_eos_token_id=2,
        )
        assert tokens == theirs[0].tolist()


@given(
    texts=st.lists(st.lists(st.integers(4, 23), min_size=1, max_size=12), min_size=1, max_size=5),
    shortest=st.integers(0, 10),
    search=st.builds(
        Search,
        st.integers(1, 5),
        st.integers(12, 24),
        st.sampled_from([0.0, 1.0, 2.0]),
        st.sampled_from([0, 2, 3]),
    ),
    seed=st.integers(0, 20),
    cache=st.sampled_from([BeamCache, StaticBeamCache]),
)
def test_a_batch_gives_the_tokens_that_generate_gives_each_article(
    texts, shortest, search, seed, cache
):
    # A small vocabulary makes articles end at different steps, and n-grams repeat.
    pretrained = tiny_bart(24, seed, std=0.3)
    pretrained.final_logits_bias[0, 2] = 1.5
    model = EGMS(Bart(pretrained), None, 0)
    assert_same_as_generate(model, [[0, *text, 2] for text in texts], shortest, search, cache)


def test_real_bart_gives_the_tokens_of_generate():
    text = TextModel.pretrained(load_recipe("small"))
    articles = ["The river rose overnight, and the bridge was closed.", "Cats sleep a lot."]
    assert_same_as_generate(text.egms, text.tokenizer(articles).input_ids, 5, Search(3, 14, 2.0, 3))


def test_a_model_that_is_not_bart_is_refused(models):
    with pytest.raises(StandfirstError, match="must be a BART model"):
        TextModel.pretrained(load_recipe("small").changed(f"model.text={models / 'clip'}"))
