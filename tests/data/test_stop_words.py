from spacy.lang.en.stop_words import STOP_WORDS as SPACYS

from standfirst.data.stop_words import STOP_WORDS


def test_the_stop_words_are_spacys_whole_words():
    assert set(filter(str.isalpha, SPACYS)) == STOP_WORDS
