import pytest
import torch
from builders import tiny_bart
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import load_recipe
from standfirst.model.bart.beam_cache import BeamCache, StaticBeamCache
from standfirst.model.bart.beam_search import Search, _top, beam_search, diverse_beams, forces_bos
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
            forced_bos_token_id=0 if forces_bos(model.bart.config) else None,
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
    bos=st.booleans(),
)
def test_a_batch_gives_the_tokens_that_generate_gives_each_article(
    texts, shortest, search, seed, cache, bos
):
    # A small vocabulary makes articles end at different steps, and n-grams repeat.
    pretrained = tiny_bart(24, seed, std=0.3)
    pretrained.final_logits_bias[0, 2] = 1.5
    pretrained.config.forces_bos = bos
    model = EGMS(Bart(pretrained), None, 0)
    assert_same_as_generate(model, [[0, *text, 2] for text in texts], shortest, search, cache)


@pytest.mark.parametrize("cache", [BeamCache, StaticBeamCache])
def test_diverse_beams_open_differently_and_go_on_as_greedy_generate_does(cache):
    pretrained, text = tiny_bart(24, 3, std=0.3), [0, 5, 9, 7, 2]
    model = EGMS(Bart(pretrained), None, 0).eval()
    with torch.inference_mode():
        (encoded,) = model.encode([Example(text, [], NO_IMAGES, [], [])], "none")
        (beams,) = diverse_beams(model.bart, [encoded.source], [6], Search(4, 14, 2.0, 3), cache)
    assert len({tuple(beam[:4]) for beam in beams}) == 4
    for beam in beams:
        greedy = pretrained.generate(
            torch.tensor([text]),
            decoder_input_ids=torch.tensor([beam[:4]]),
            min_length=6,
            max_length=14,
            no_repeat_ngram_size=3,
        )
        assert beam == greedy[0].tolist()


@pytest.mark.parametrize("bos", [True, False])
def test_training_scores_just_the_tokens_that_generation_chooses(bos):
    pretrained, text = tiny_bart(24, std=0.3), [0, 5, 9, 7, 2]
    pretrained.config.forces_bos = bos
    model, target = EGMS(Bart(pretrained), None, 0).eval(), [0, 8, 4, 2] if bos else [8, 4, 2]
    logits = pretrained(torch.tensor([text]), labels=torch.tensor([target])).logits[0, -3:]
    expected = -logits.log_softmax(1)[[0, 1, 2], [8, 4, 2]].sum()
    encoded = model.encode([Example(text, [], NO_IMAGES, [], [])], "none")
    assert model.summary_loss(encoded, [target]).item() == pytest.approx(expected.item(), rel=1e-4)


def test_real_bart_gives_the_tokens_of_generate():
    text = TextModel.pretrained(load_recipe("small"))
    articles = ["The river rose overnight, and the bridge was closed.", "Cats sleep a lot."]
    texts = [encoding.ids for encoding in text.loaded.tokenizer.encode_batch(articles)]
    assert_same_as_generate(text.egms, texts, 5, Search(3, 14, 2.0, 3))


def test_a_model_that_is_not_bart_is_refused(models):
    with pytest.raises(StandfirstError, match="must be a BART model"):
        TextModel.pretrained(load_recipe("small").changed(f"model.text={models / 'clip'}"))


@given(width=st.integers(10, 3000), count=st.integers(1, 10), seed=st.integers(0, 99))
def test_the_search_by_blocks_finds_the_top_values(width, count, seed):
    values = torch.randn(2, 3, width, generator=torch.Generator().manual_seed(seed))
    values[0, 0, -3:] += 9
    values[0, 1, :10] += 9
    best, places = _top(values, count)
    assert torch.equal(best, values.topk(count).values)
    assert torch.equal(values.gather(2, places), best)
