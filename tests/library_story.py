"""A made-up article, for the tests of summaries."""

from standfirst.data.records import Article
from standfirst.data.samples import Sample
from standfirst.data.text import sentence_spans

TITLE = "Norwick reopens its library"
SENTENCES = [
    "The town library of Norwick opened again on Monday, two years after a flood ruined its floors.",
    "Repairs cost 3 million pounds, which the council raised by selling a car park.",
    "Head librarian Ana Paz said that readers had queued from dawn.",
    "She expects twice as many visitors as before.",
    "Children now have a reading room on the first floor.",
    "Volunteers dried more than 4,000 books by hand in the United Kingdom.",
]
TEXT = " ".join(SENTENCES)


def sample(text=TEXT, title=TITLE, labels=()):
    article = Article("", "", title, text, sentence_spans(text), "", [], [], [])
    return Sample(article, [], [], {}, [{"label": label} for label in labels])
