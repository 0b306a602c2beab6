"""How a corpus is read."""

from standfirst.data.settings.section import Section


class Columns(Section):
    """The column, or the front matter's key, for each field. Empty means any of the usual ones."""

    id: str = ""
    title: str = ""
    text: str = ""
    summary: str = ""
    images: str = ""
    captions: str = ""
    gold_images: str = ""
    split: str = ""
