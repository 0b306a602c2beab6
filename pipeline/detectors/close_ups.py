"""A second look for a face that fills the frame, as in a passport photo or a wide banner.

Both detectors miss a face that is very large, or whose brow and chin the frame cuts off. They find
it in a small copy of the image, with its edges drawn out to make a margin.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from standfirst.pipeline.detectors.detector import Pixels, RawDetection

_SIDE, _MARGIN = 320, 160  # of the small copy, in pixels
# A face's size, as a share of the image's short side. With the gap between the two, no face is
# found twice.
_SUBJECT, _CLOSE_UP = 0.25, 0.5


def missed_close_ups(
    find: Callable[[Pixels], list[RawDetection]], pixels: Pixels, found: list[RawDetection]
) -> list[RawDetection]:
    """Return the close-ups that `find` sees from afar, unless a large face is already `found`."""
    sides = np.array(pixels.shape[1::-1])
    if any(_size(box) >= _SUBJECT * sides.min() for box, _, _ in found):
        return []
    small_sides = (sides * _SIDE / sides.max()).round().astype(int).clip(1)
    small = np.asarray(Image.fromarray(pixels).resize(small_sides.tolist()))
    framed = np.pad(small, [(_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)], "edge")
    close_ups = []
    for framed_box, score, embedding in find(framed):
        box = (np.array(framed_box) - _MARGIN) * np.tile(sides / small_sides, 2)
        centre = (box[:2] + box[2:]) / 2
        is_inside = (centre > 0).all() and (centre < sides).all()
        if is_inside and _size(box) >= _CLOSE_UP * sides.min():
            close_ups.append((box, score, embedding))
    return close_ups


def _size(box: ArrayLike) -> float:
    left, top, right, bottom = np.asarray(box)
    return float(max(right - left, bottom - top))
