"""The one place where an image's bytes become the pixels that a person sees."""

import io
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from standfirst.data.errors import BadInput, StandfirstError, one_line
from standfirst.data.store.keys import digest_bytes

MAX_PIXELS = 120_000_000
FULL_SIZE = "full_size"  # in a decoded image's `info`: its upright size before any shrinking
MAX_ASPECT = 200  # A model that scales the short side would blow the long one up.
# A closed list: Pillow hands some other formats, such as EPS, to outside programs.
_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "AVIF", "TIFF", "BMP", "PPM", "JPEG2000", "ICO"]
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
    """The first frame, upright and in RGB. It may shrink, down to `smallest_side`."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        _check_size(*image.size)
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = image.size[::-1] if turned and image.format != "TIFF" else image.size
        if smallest_side:
            image.draft(None, (smallest_side, smallest_side))
        with _ONE_AT_A_TIME if image.width * image.height > MAX_PIXELS / 8 else nullcontext():
            ImageOps.exif_transpose(image, in_place=True)
            image = _to_rgb(image)
            image = image.reduce(max(1, min(image.size) // (smallest_side or MAX_PIXELS)))
        image.info[FULL_SIZE] = size
        return image
    except (BadInput, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BadInput(f"it has more than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        if content[4:8] == b"ftyp":
            raise BadInput("HEIF images are not supported: convert it to JPEG") from None
        raise BadInput(f"it is damaged, or not one of {', '.join(_FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise BadInput(f"it is damaged: {one_line(error)}") from None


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
        return (
            ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_deep_gray(image: Image.Image) -> Image.Image:
    """Pillow clips at 255. Sensors fill 10, 12 or 16 bits, so scale by the bits in use."""
    values = np.array(image, dtype=np.float32).clip(0)
    brightest = float(values.max())
    white = 1.0 if brightest <= 1 else 2 ** max(8, int(brightest).bit_length()) - 1
    values *= 255 / white
    return Image.fromarray(values.round().astype(np.uint8)).convert("RGB")


def _over_backdrop(image: Image.Image) -> Image.Image:
    """On a white page, unless the drawing is itself white and would vanish there."""
    lowest, highest = image.getchannel("A").getextrema()
    for backdrop in ("white", "black"):
        page = Image.new("RGB", image.size, backdrop)
        page.paste(image, mask=image)
        if np.min(page.getextrema()) < 240 or lowest == highest:
            break
    return page
