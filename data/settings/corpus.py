"""How a corpus is read."""

from standfirst.data.settings.section import Section


class Columns(Section):
    """The table column for each field. An empty name means any of the usual ones."""

    id: str = ""
    title: str = ""
    text: str = ""
    summary: str = ""
    images: str = ""
    captions: str = ""
    gold_images: str = ""
    split: str = ""
