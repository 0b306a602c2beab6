"""From a DB detector's map of where text is, to a box for each line."""

import cv2
import numpy as np
import pyclipper
from numpy.typing import NDArray

Corners = NDArray[np.float32]  # [4, 2], clockwise from the top left
_IS_TEXT = 0.3  # for a pixel of the map
# For a box's mean. RapidOCR's is 0.5, but a box near that is in or out by the last bits of the
# arithmetic, and the recogniser is the better judge.
_IS_LINE = 0.48
_UNCLIP_RATIO = 1.6  # The map marks only the middle of a line.
_THINNEST = 3  # pixels
_MOST_LINES = 1000


def line_boxes(heat: NDArray[np.float32], size: tuple[int, int]) -> list[Corners]:
    """Return each line's corners, in whole pixels of an image of that width and height."""
    marked = cv2.dilate((heat > _IS_TEXT).view(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    boxes = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True)[:_MOST_LINES]:
        middle = cv2.minAreaRect(contour)
        if min(middle[1]) < _THINNEST or _mean_inside(heat, cv2.boxPoints(middle)) < _IS_LINE:
            continue
        scaled = np.round(_unclipped(middle) / heat.shape[::-1] * size)
        corners = _clockwise(scaled.clip(0, np.subtract(size, 1)).astype(np.float32))
        if side_lengths(corners).min() >= _THINNEST + 1:
            boxes.append(corners)
    return boxes


def side_lengths(corners: Corners) -> NDArray[np.float32]:
    """Return a box's width and height."""
    lengths: NDArray[np.float32] = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    return lengths


def cut_out(pixels: NDArray[np.uint8], corners: Corners) -> NDArray[np.uint8]:
    """Return what is in a box, level, with the box's first corner at the top left."""
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1)
    width, height = int(max(top, bottom)), int(max(left, right))
    level = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    warp = cv2.getPerspectiveTransform(corners, level)
    crop = cv2.warpPerspective(
        pixels, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(crop)


def _mean_inside(heat: NDArray[np.float32], corners: NDArray[np.generic]) -> float:
    points = corners.astype(np.int32)
    left, top = points.min(0).clip(0)
    right, bottom = points.max(0) + 1
    window = heat[top:bottom, left:right]
    inside = np.zeros(window.shape, np.uint8)
    cv2.fillPoly(inside, [points - np.array([left, top], np.int32)], 1)
    return float(cv2.mean(window, inside)[0])


def _unclipped(rectangle: cv2.typing.RotatedRect) -> NDArray[np.float32]:
    """Grow a rectangle on every side by its area over its perimeter, times the ratio."""
    width, height = rectangle[1]
    clipper = pyclipper.PyclipperOffset()
    clipper.AddPath(cv2.boxPoints(rectangle), pyclipper.JT_ROUND, pyclipper.ET_CLOSEDPOLYGON)
    (outline,) = clipper.Execute(_UNCLIP_RATIO * width * height / (2 * (width + height)))
    return np.asarray(cv2.boxPoints(cv2.minAreaRect(np.array(outline, np.int32))), np.float32)


def _clockwise(corners: Corners) -> Corners:
    left, right = np.split(corners[corners[:, 0].argsort()], 2)
    top_left, bottom_left = left[left[:, 1].argsort()]
    top_right, bottom_right = right[right[:, 1].argsort()]
    return np.array([top_left, top_right, bottom_right, bottom_left])
