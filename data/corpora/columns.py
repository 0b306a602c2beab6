"""Which of a table's columns holds which field."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from standfirst.data.corpora.entry import plain_name
from standfirst.data.errors import BadInput
from standfirst.data.settings.corpus import Columns

USUAL_NAMES = {
    "id": "id article_id doc_id post_id guid uid slug".split(),
    "title": "title headline heading".split(),
    "text": "text body article content document article_text body_text full_text story".split(),
    "summary": "summary highlights abstract excerpt standfirst synopsis teaser".split(),
    "images": "images image image_paths image_path image_files image_file image_urls image_url "
    "photos photo pictures picture img file_name".split(),
    "captions": "captions caption image_captions image_caption alt alt_text".split(),
    "gold_images": "gold_images gold_image lead_image".split(),
    "split": "split set partition".split(),
}
# What content management systems export. The first counts, where no usual name is there.
_EXPORTED_NAMES = {
    "title": "post_title article_title page_title".split(),
    "text": "post_content post_body content_html body_html html content_encoded article_content "
    "markdown body_markdown content_text main_text plain_text".split(),
    "summary": "post_excerpt custom_excerpt post_summary description meta_description dek "
    "subtitle".split(),
    "captions": "image_alt image_alt_text".split(),
    "gold_images": "featured_image feature_image featured_image_url image_featured cover_image "
    "hero_image main_image banner_image".split(),
}
NO_COLUMN = "none"  # as a setting: the table has no such column
_PROSE = re.compile(r"(?:\S++\s++){2}\S*[.!?。]|(?:\S++\s++){12}|.{0,200}<p\b", re.DOTALL)


class TextNotFound(BadInput):
    """No column of a row is known to be its text."""


def matching_columns(header: Iterable[str], columns: Columns) -> dict[str, list[str]]:
    """Return, for each field, the header's columns that may hold it."""
    spelled = [(plain_name(name), name) for name in header]
    chosen = {field: plain_name(name) for field, name in columns if name}
    matches = {}
    for field, usual in USUAL_NAMES.items():
        free = [name for name in map(plain_name, usual) if name not in chosen.values()]
        exported = map(plain_name, _EXPORTED_NAMES.get(field, []))
        tiers = [free[:1], free, *([name] for name in exported if name not in chosen.values())]
        if field in chosen:
            tiers = [[chosen[field]]]
        elif field == "summary" and "text" not in matches:
            tiers = tiers[:2]  # A description may then be the text itself.
        for wanted in tiers:
            if found := [name for plain, name in spelled if plain in wanted]:
                matches[field] = found
                break
    return matches


@lru_cache(maxsize=256)
def map_columns(header: tuple[str, ...], columns: Columns, whole: bool = True) -> dict[str, str]:
    """Return the column of each field. `whole` is false for a JSON line, which may lack some."""
    matches = matching_columns(header, columns)
    for field, name in columns:
        if name and name != NO_COLUMN and whole and field not in matches:
            raise BadInput(f"columns.{field} is '{name}', but the columns are: {_listed(header)}")
        if len(found := matches.get(field, [])) > 1:
            raise BadInput(
                f"both '{found[0]}' and '{found[1]}' could be the {field}: "
                f"choose with --set columns.{field}=NAME"
            )
    if not {"text", "images"} & matches.keys():
        raise TextNotFound(
            f"no text or images column among: {_listed(header)}; "
            "name it with --set columns.text=NAME"
        )
    return {field: found[0] for field, found in matches.items()}


def check_text_is_found(
    record: Mapping[str, Any], mapping: dict[str, str], columns: Columns
) -> None:
    """Refuse to read a row as images alone while another of its cells holds prose."""
    if "text" in mapping or columns.text or ("captions" in mapping and "title" not in mapping):
        return
    if any(is_prose(cell) for name, cell in record.items() if name not in mapping.values()):
        raise TextNotFound(
            f"no text column among: {_listed(record)}; name it with --set columns.text=NAME, "
            f"or read the images alone with --set columns.text={NO_COLUMN}"
        )


def is_prose(cell: object) -> bool:
    if isinstance(cell, dict):
        return any(isinstance(inner, str) and is_prose(inner) for inner in cell.values())
    if isinstance(cell, list):
        return bool(cell) and isinstance(cell[0], str) and is_prose(cell[0])
    if not isinstance(cell, str):
        return False
    opening = cell[:500].strip()
    return bool(_PROSE.match(opening)) or (opening.count(" ") > 1 and opening[-1] in ".!?")


def _listed(header: Iterable[str]) -> str:
    return ", ".join(name for name in header if name)[:200]
