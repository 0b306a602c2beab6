"""The one place where an image's bytes become the pixels that a person sees."""

import io
import threading
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from standfirst.data.errors import BadInput, StandfirstError, one_line
from standfirst.data.store.keys import digest_bytes

MAX_PIXELS = 120_000_000
FULL_SIZE = "full_size"  # in a decoded image's `info`: its upright size before any shrinking
MAX_ASPECT = 200  # A model that scales the short side would blow the long one up.
# A closed list: Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "AVIF", "TIFF", "BMP", "PPM", "JPEG2000", "ICO"]
_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_ONE_AT_A_TIME = threading.Lock()  # Huge images, so that threads do not multiply their memory.


@dataclass(frozen=True)
class StoredImage:
    """An ingested image: a file, or bytes that came inside the corpus."""

    name: str
    key: str
    path: str | None
    content: bytes | None

    def __str__(self) -> str:
        return self.path or self.name

    def decode(self, smallest_side: int | None = None) -> Image.Image:
        content = self.content if self.path is None else Path(self.path).read_bytes()
        if content is None or digest_bytes(content) != self.key:
            raise StandfirstError(f"{self} changed during the run: run the command again")
        return decode_image(content, smallest_side)


def decode_image(content: bytes, smallest_side: int | None = None) -> Image.Image:
    """Return the first frame, upright and in RGB. It may shrink, down to `smallest_side`."""
    unfinished = content.startswith(_JPEG_START) and not content.endswith(_JPEG_END)
    try:
        image = _open(content + _JPEG_END if unfinished else content)
        _check_size(*image.size)
        orientation = _orientation(image)
        size = image.size[::-1] if orientation >= 5 else image.size
        if smallest_side:
            image.draft(None, (smallest_side, smallest_side))
        is_huge = image.width * image.height > MAX_PIXELS / 8
        with _ONE_AT_A_TIME if is_huge else nullcontext():
            if unfinished and content.rfind(_JPEG_END) < content.rfind(_JPEG_SCAN):
                _check_whole(image)
            if orientation in _UPRIGHT:
                image = image.transpose(_UPRIGHT[orientation])
            image = _to_rgb(image)
            shrinking = min(image.size) // smallest_side if smallest_side else 1
            image = image.reduce(max(1, shrinking))
        image.info = {FULL_SIZE: size}
        return image
    except (BadInput, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BadInput(f"it has more than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise BadInput(f"it is damaged, or not one of {', '.join(_FORMATS)}, HEIF") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise BadInput(f"it is damaged: {one_line(error)}") from None


def image_size(source: str | bytes) -> tuple[int, int] | None:
    """Return the size in the header of a file or of bytes, if it can be told."""
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_FORMATS) as image:
            return image.size
    except Exception:  # Decoding it will say what is wrong.
        return None


def _open(content: bytes) -> Image.Image:
    if content[4:8] == b"ftyp" and b"avi" not in content[8:32]:
        from pillow_heif import HeifImagePlugin  # noqa: F401  Importing it registers the format.

        return Image.open(io.BytesIO(content), formats=["AVIF", "HEIF"])
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation that is left to apply. Browsers ignore EXIF that is damaged."""
    if image.format != "TIFF":  # Pillow turns a TIFF itself.
        with suppress(Exception):
            orientation = image.getexif().get(ExifTags.Base.Orientation)
            if orientation in _UPRIGHT:
                return int(orientation)
    return 1


def _check_whole(image: Image.Image) -> None:
    """Refuse a JPEG that lost more than its end. The decoder leaves what is lost flat gray."""
    bottom = image.crop((0, image.height * 3 // 4, image.width, image.height))
    if bottom.convert("L").getextrema() == (128, 128):
        raise BadInput("it is damaged: the file breaks off")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadInput(f"{width} x {height} is more than the limit of {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise BadInput(f"{width} x {height} is thinner than the limit of 1 to {MAX_ASPECT}")


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return _from_deep_gray(image)
    if image.has_transparency_data:
        return _over_backdrop(image if image.mode == "RGBA" else image.convert("RGBA"))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # Browsers ignore a damaged profile.
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            image = converted or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_deep_gray(image: Image.Image) -> Image.Image:
    """Scale by the bits in use: sensors fill 10, 12 or 16, and Pillow would clip at 255."""
    values = np.array(image, dtype=np.float32).clip(0)
    brightest = float(values.max())
    white = 1.0 if brightest <= 1 else 2 ** max(8, int(brightest).bit_length()) - 1
    values *= 255 / white
    return Image.fromarray(values.round().astype(np.uint8)).convert("RGB")


def _over_backdrop(image: Image.Image) -> Image.Image:
    page = Image.new("RGB", image.size, _backdrop(image))
    page.paste(image, mask=image)
    return page


def _backdrop(image: Image.Image) -> str:
    """Choose a white page, unless a part of the drawing's outline is white and would vanish."""
    scale = max(1, max(image.size) // 1024)
    size = max(1, image.width // scale), max(1, image.height // scale)
    pixels = np.array(image.resize(size, Image.Resampling.NEAREST))
    alpha = pixels[..., 3]
    clear = alpha <= alpha.max() // 2
    beside_clear = np.zeros_like(clear)
    for axis in 0, 1:
        beside_clear |= np.roll(clear, 1, axis) | np.roll(clear, -1, axis)
    outline = pixels[beside_clear & ~clear, :3]
    if clear.mean() < 0.1 or not len(outline):
        return "white"
    light, dark = (outline.min(axis=1) >= 225).mean(), (outline.max(axis=1) <= 60).mean()
    if light < 0.15:
        return "white"
    return "black" if dark < 0.15 else "gray"
