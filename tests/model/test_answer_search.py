"""The captioner's beam search, on made-up probabilities."""

import itertools

import torch
from hypothesis import given
from hypothesis import strategies as st

from standfirst.model.alt_text.search import Search

LETTERS = "$ab."  # The first ends an answer.


class NoDoubles:
    def allows(self, text):
        return "aa" not in text and ".." not in text

    def is_complete(self, text):
        return text.endswith(".")

    def accepts(self, text):
        return False  # so that no beam is cut short


def decode(tokens):
    return "".join(LETTERS[token] for token in tokens if token)


def following(seed, tokens):
    generator = torch.Generator().manual_seed(hash((seed, *tokens)) % 2**32)
    return torch.randn(len(LETTERS), generator=generator).log_softmax(0)


def stepper(seeds):
    """Return a network's step, which knows each beam's history only by its place and parent."""
    histories = {}

    def step(extensions):
        nonlocal histories
        histories = {
            (image, beam): (*histories[image, parent], token) if histories else ()
            for image, beam, parent, token in extensions
        }
        rows = [following(seeds[image], tokens) for (image, _), tokens in histories.items()]
        return torch.stack(rows)

    return step


def best_of_all(seed, most):
    """Try every answer of at most so many tokens."""
    scored = []
    for length in range(1, most + 1):
        for tokens in itertools.product(range(len(LETTERS)), repeat=length):
            ends_early = {0, 3} & set(tokens[:-1])
            if ends_early or "aa" in decode(tokens) or (tokens[-1] in (1, 2) and length < most):
                continue
            score = sum(following(seed, tokens[:n])[token] for n, token in enumerate(tokens))
            counted = length + 1 if tokens[-1] == 3 and length < most else length
            scored.append((float(score) / counted**0.5, decode(tokens)))
    return max(scored)[1]


@given(st.lists(st.integers(0, 999), min_size=1, max_size=3), st.integers(1, 3))
def test_with_beams_enough_it_finds_the_best_answer_that_the_rule_allows(seeds, most):
    search = Search(decode, [0], NoDoubles(), beams=20, most_tokens=most)
    found = search(stepper(seeds), [1] * len(seeds), [""] * len(seeds))
    assert found == [best_of_all(seed, most) for seed in seeds]


def test_where_the_rule_allows_nothing_the_answer_is_its_start():
    search = Search(decode, [0], NoDoubles(), beams=3, most_tokens=5)
    assert search(stepper([0]), [1], ["aa"]) == ["aa"]
