"""From the records of a table or an export to entries."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from standfirst.data.corpora.account import Account
from standfirst.data.corpora.cells import Find, as_prose, as_text, gold_images, row_images
from standfirst.data.corpora.columns import check_text_is_found, map_columns
from standfirst.data.corpora.entry import (
    Draft,
    Entry,
    ImageRef,
    check_length,
    image_stamps,
    plain_name,
    refused,
)
from standfirst.data.corpora.links import ImageFinder
from standfirst.data.corpora.markup import (
    as_plain_text,
    is_html,
    possible_links,
    read_markup,
    without_entities,
)
from standfirst.data.corpora.prose import captioned_images
from standfirst.data.errors import BadInput, one_line
from standfirst.data.settings.corpus import Columns
from standfirst.data.store.keys import digest
from standfirst.data.text import is_tokenized

# WordPress keeps much in its table of posts that no reader ever sees as one.
_NO_POST_TYPES = (
    *"attachment comment revision nav_menu_item custom_css customize_changeset".split(),
    *"oembed_cache user_request wp_ acf- wpcf7 wpforms elementor_library feedback".split(),
)
_NO_POST_STATUSES = {"trash", "trashed", "auto-draft"}


@dataclass(frozen=True)
class Table:
    """A file of many articles, with all that is needed to read them."""

    path: Path
    columns: Columns
    finder: ImageFinder
    split: str = ""
    account: Account = field(default_factory=Account)

    def entry(self, where: str, cells: Mapping[str, Any]) -> Entry:
        name = f"{self.path}, {where}"
        return row_entry(cells, name, self.path.parent, self.split, self.finder, str(self.path))

    def refuse(self, where: str, error: BadInput) -> Entry:
        return refused(f"{self.path}, {where}", str(error))

    def leaves_out(self, where: str, record: object) -> bool:
        """Tell whether a record is no article, and then account for it."""
        if what := why_no_article(record):
            self.account.leave_out(what, f"{where} of {self.path.name}")
        return bool(what)


def why_no_article(record: object) -> str:
    """Return what a record is one of, if it is trash, an attachment or the like."""
    if not isinstance(record, dict):
        return ""
    kinds = {plain_name(name): str(record[name]).lower() for name in filter(is_kind_column, record)}
    if (kinds.get("poststatus") or kinds.get("status")) in _NO_POST_STATUSES:
        return "trashed and unsaved posts"
    kind = kinds.get("posttype") or kinds.get("type", "")
    # In a table of any other origin, a type such as "comment" may be what it is about.
    is_wordpress = "posttype" in kinds or isinstance(record.get("content"), dict)
    if kind == "attachment" or (is_wordpress and kind.startswith(_NO_POST_TYPES)):
        return "attachments, menus and the like"
    return ""


@lru_cache(maxsize=1024)
def is_kind_column(name: str) -> bool:
    return plain_name(name) in ("status", "poststatus", "type", "posttype")


def record_cells(record: object, columns: Columns) -> dict[str, Any]:
    """Return a record's cells by field."""
    if not isinstance(record, dict):
        raise BadInput("it is not a JSON object: write one article a line, as {...}")
    mapping = map_columns(tuple(record), columns, whole=False)
    check_text_is_found(record, mapping, columns)
    return {field: record[name] for field, name in mapping.items()}


def row_entry(
    cells: Mapping[str, Any],
    name: str,
    folder: Path,
    split: str = "",
    finder: ImageFinder | None = None,
    source: str = "",
) -> Entry:
    """Return the entry for cells that are keyed by field. Relative paths start from `folder`."""
    finder = finder or ImageFinder(folder, searches=False)
    find = partial(finder.find, document=folder / "table")
    try:
        images = row_images(cells, folder, find)
        gold = gold_images(cells.get("gold_images"), images, folder, find)
        title, text = as_text(cells.get("title")), as_text(cells.get("text"))
        given_id = as_text(cells.get("id")).strip()
        draft = Draft(
            id=given_id or digest(title, text, [image.name for image in images])[:16],
            title=title,
            summary=[as_prose(cells.get("summary"))],
            images=images,
            split=as_text(cells.get("split")).strip() or split,
            source=source,
            summary_origin=cells.get("summary_origin", "label"),
        )
        text = as_prose(text)
        # Markdown beside a column of images is taken to show those, under its own site's links.
        has_inline = "images" not in cells or is_html(text)
        inline = {link: find(link) for link in possible_links(text)} if has_inline else None
    except (BadInput, ValueError, RecursionError) as error:  # from a parser, on this row alone
        return refused(name, one_line(error))
    refs = [*images, *gold, *(inline or {}).values()]
    fields = vars(draft) | {"text": text, "images": list(map(vars, refs))}
    key = digest(fields, len(images), len(gold), has_inline, image_stamps(refs))
    carried = len(text) + sum(len(image.content or b"") for image in refs)
    return Entry(key, name, partial(_read, draft, text, gold, inline), carried)


def _read(
    written: Draft, text: str, gold: list[ImageRef], inline: dict[str, ImageRef] | None
) -> Draft:
    """Turn a row's markup into prose and images: the slow part, which workers share."""
    draft = replace(written, gold_images=[])
    prose = None
    if is_tokenized(text) and not is_html(text):
        draft.text, draft.tokenized = text, True
    else:
        prose = read_markup(text)
        draft.text = "\n\n".join(prose.paragraphs) if prose else without_entities(text)
        draft.title = as_plain_text(draft.title)
        draft.summary = list(map(as_plain_text, draft.summary))
        draft.images = list(map(_with_plain_captions, draft.images))
    draft.summary = [line for part in draft.summary for line in part.splitlines()]
    check_length(len(draft.title) + len(draft.text) + sum(map(len, draft.summary)))
    if prose and inline is not None:
        draft.images = _joined(draft.images, captioned_images(prose.figures, _among(inline)))
    if prose and draft.summary_origin == "label" and is_html(text):
        draft.summary_origin = "description"
    draft.set_gold(_as_listed(gold, draft.images))
    return draft


def _among(found: dict[str, ImageRef]) -> Find:
    return lambda link: found.get(link) or ImageRef(link, problem="its link cannot be read")


def _joined(listed: list[ImageRef], inline: list[ImageRef]) -> list[ImageRef]:
    """Return the listed images, and then those that only the text shows."""
    shown = {image.identity: image for image in inline}
    images = []
    for image in listed:
        same = shown.pop(_real(image).identity, None)
        if same and not image.caption:
            image = replace(image, caption=same.caption, alt=same.alt)
        images.append(image)
    return [*images, *shown.values()]


def _as_listed(gold: list[ImageRef], images: list[ImageRef]) -> list[ImageRef]:
    """Return each pick as the article's own image, where another path leads to the same file."""
    if {image.identity for image in images}.issuperset(pick.identity for pick in gold):
        return gold
    listed = {_real(image).identity: image for image in images}
    return [listed.get(pick.identity, pick) for pick in map(_real, gold)]


def _real(image: ImageRef) -> ImageRef:
    return replace(image, path=os.path.realpath(image.path)) if image.path else image


def _with_plain_captions(image: ImageRef) -> ImageRef:
    more = tuple(map(as_plain_text, image.more_captions))
    return replace(image, caption=as_plain_text(image.caption), more_captions=more)
