import pytest
from hypothesis import given
from hypothesis import strategies as st

from standfirst.data.text import detokenize, is_tokenized, sentence_spans, split_sentences


@pytest.mark.parametrize(
    ("tokenized", "natural"),
    [
        ("He did n't go -LRB- sadly -RRB- , I 'm told .", "He didn't go (sadly), I'm told."),
        ("`` We can not , '' she said .", '"We cannot," she said.'),
        (
            "The ` slap in the face ' cost $ 5.50 , or 3 % .",
            "The 'slap in the face' cost $5.50, or 3%.",
        ),
        (
            "The players ' union is gon na vote : 1\\/2 agree !",
            "The players' union is gonna vote: 1/2 agree!",
        ),
        ("A .38 revolver from the '90s .", "A .38 revolver from the '90s."),
    ],
)
def test_penn_treebank_tokenisation_is_undone(tokenized, natural):
    assert detokenize(tokenized) == natural
    assert detokenize(natural) == natural


def test_only_tokenised_text_is_taken_for_it():
    assert is_tokenized("it rained . we left , and so did they .")
    assert not is_tokenized("It rained . We left, and others stayed. Later, all left.")


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee met J. Smith of Acme Inc. in the U.S. on Monday.", "They left."],
        ['"Why?" she asked.', 'He said "Go."', "It cost 3.5 million!"],
        ["It is the No. 2 port (see Fig. 3).", "He said no.", "Then he left."],
        ["it rained.", "we left."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_a_short_line_ends_a_sentence_and_a_wrapped_one_does_not():
    wrapped = "The committee met on Monday in the long room of the old\nTown Hall."
    assert split_sentences(f"A heading\n{wrapped}") == ["A heading", wrapped.replace("\n", " ")]


@given(st.text(st.sampled_from("aB .!?\n\"')\t。")) | st.text())
def test_sentences_hold_all_but_the_white_space(text):
    pieces = [text[start:end] for start, end in sentence_spans(text)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece and piece == piece.strip() for piece in pieces)
