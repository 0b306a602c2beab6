"""Keeping each text in one split, so that no score is of an article that was trained on."""

import logging
from functools import cached_property

from standfirst.data.records import SPLITS
from standfirst.data.store.keys import digest
from standfirst.data.store.rows import Positions, Rows

log = logging.getLogger(__name__)

_NO_TEXT = digest("", "")  # the key of every image that stands alone


class RepeatedTexts:
    """The texts of a whole corpus that its splits share. They are found when first needed."""

    def __init__(self, rows: Rows, positions: Positions) -> None:
        self._rows, self._positions = rows, positions

    def split_of(self, text_key: str, given: str) -> str:
        """Return the last of the splits that have this text: test, or else validation."""
        return self._last_split.get(text_key, given)

    @cached_property
    def _last_split(self) -> dict[str, str]:
        texts: dict[str, set[str]] = {split: set() for split in SPLITS}
        for row in self._rows.read(self._positions, ["text_key", "split"]):
            texts[row["split"]].add(row["text_key"])
        train, validation, test = (texts[split] - {_NO_TEXT} for split in SPLITS)
        last = dict.fromkeys(train & validation, "validation")
        last |= dict.fromkeys((train | validation) & test, "test")
        if last:
            log.warning(f"{len(last):,} texts are in several splits: each counts only in the last")
        return last
