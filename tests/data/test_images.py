import io
import struct
import zlib

import numpy as np
import pytest
from builders import photo
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from standfirst.data.errors import BadInput
from standfirst.data.images import FULL_SIZE, decode_image


def saved(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def difference(left, right):
    return np.abs(
        np.array(left.resize((32, 32)), float) - np.array(right.resize((32, 32)), float)
    ).mean()


def test_a_rotated_photo_is_upright():
    upright, exif = Image.open(io.BytesIO(photo(0))), Image.Exif()
    exif[0x0112] = 6
    seen = decode_image(saved(upright.rotate(90, expand=True), "JPEG", exif=exif))
    assert seen.size == upright.size and difference(seen, upright) < 5


def test_sixteen_bits_are_scaled_and_not_clipped():
    seen = decode_image(saved(Image.fromarray(np.array([[0, 32768, 65535]], np.uint16))))
    assert np.array(seen)[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (255, 0)])
def test_a_drawing_on_transparency_stays_visible(ink, backdrop):
    pixels = np.array([[[ink, ink, ink, 255], [ink, ink, ink, 0]]], np.uint8)
    assert np.array(decode_image(saved(Image.fromarray(pixels))))[0, :, 0].tolist() == [
        ink,
        backdrop,
    ]


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    content = bytearray(saved(Image.new("L", (1, 1))))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(BadInput, match="limit of 120,000,000 pixels"):
        decode_image(bytes(content))


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF"]), st.integers(0, 400), st.binary(max_size=8))
def test_a_damaged_file_is_refused_or_decoded(format, cut, junk):
    try:
        assert decode_image(photo(1, format=format)[:cut] + junk).mode == "RGB"
    except BadInput as error:
        assert "damaged" in str(error) or "limit" in str(error)


def test_the_awkward_images_are_seen_as_people_see_them(test_data):
    files = [p for p in (test_data / "awkward_images").glob("*/*") if p.name != "LICENSE"]
    seen = {path.name: decode_image(path.read_bytes()) for path in files}
    assert len(seen) == len(files) > 40
    assert [name for name, image in seen.items() if np.array(image).std() < 2] == []
    for number in range(2, 9):
        assert difference(seen[f"Landscape_{number}.jpg"], seen["Landscape_1.jpg"]) < 8
    for name in "hopper.avif", "hopper.bmp", "hopper.gif", "hopper.webp", "hopper.heif":
        assert difference(seen[name], seen["hopper.jpg"]) < 8
    assert difference(seen["hopper_16bit.pgm"], seen["hopper_gray.jpg"]) < 8


def test_a_shrunk_image_knows_its_upright_size(test_data):
    folder = test_data / "awkward_images"
    for path in (
        *folder.glob("exif/*.jpg"),
        *folder.glob("pillow/*orientation*"),
        folder / "pillow/rot1mir0.avif",
    ):
        content = path.read_bytes()
        assert decode_image(content, 16).info[FULL_SIZE] == decode_image(content).size, path


def test_damaged_exif_costs_neither_the_photo_nor_its_orientation():
    upright = Image.open(io.BytesIO(photo(0)))
    entries = struct.pack("<HHHII", 2, 0x0112, 3, 1, 6) + struct.pack("<HHII", 0x011A, 10, 1, 38)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + entries + struct.pack("<Iii", 0, -7, 0)
    seen = decode_image(saved(upright.rotate(90, expand=True), "JPEG", exif=exif))
    assert seen.size == upright.size and difference(seen, upright) < 5


def test_a_jpeg_may_lack_its_end_marker_but_not_half_its_picture():
    content = photo(0, size=(400, 400))
    assert difference(decode_image(content[:-2]), decode_image(content)) == 0
    with pytest.raises(BadInput, match="damaged"):
        decode_image(content[: len(content) // 2])


@pytest.mark.parametrize("other_ink", ["orange", "black"])
def test_white_words_beside_another_colour_stay_visible(other_ink):
    logo = Image.new("RGBA", (90, 30))
    logo.paste("white", (5, 5, 40, 25))
    logo.paste(other_ink, (50, 5, 85, 25))
    seen = np.array(decode_image(saved(logo)), int)
    assert min(np.abs(seen[15, x] - seen[0, 0]).max() for x in (20, 60)) > 100


def test_a_phones_heif_photo_is_upright():
    import pillow_heif

    upright, exif, buffer = Image.open(io.BytesIO(photo(0, (96, 64)))), Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    pillow_heif.from_pillow(upright.rotate(90, expand=True)).save(buffer, exif=exif.tobytes())
    seen = decode_image(buffer.getvalue())
    assert seen.size == seen.info[FULL_SIZE] == upright.size and difference(seen, upright) < 8
