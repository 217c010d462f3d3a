import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from modeling_relation_transformer.images import UnreadableImageError, as_viewed, open_image

TURNS = Image.Transpose
STORED = {
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_undone(tmp_path, orientation, suffix):
    upright, exif = Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3)), Image.Exif()
    exif[0x0112] = orientation
    upright.transpose(STORED[orientation]).save(tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    assert np.array_equal(open_image(tmp_path / f"a.{suffix}"), upright)


def test_a_turned_scan_in_grey_is_not_scrambled(tmp_path):
    upright, exif = Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3)), Image.Exif()
    exif[0x0112] = 6
    upright.transpose(STORED[6]).save(tmp_path / "a.tiff", exif=exif)
    assert np.array_equal(open_image(tmp_path / "a.tiff"), upright.convert("RGB"))


def test_a_colour_profile_is_applied_and_a_damaged_one_passed_over(tmp_path):
    # sRGB's profile with its red and blue primaries swapped, under another name.
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    for content, colour in ((swapped, (0, 0, 255)), (profile, (255, 0, 0)), (b"damaged", (255, 0, 0))):
        Image.new("RGB", (2, 2), "red").save(tmp_path / "a.png", icc_profile=content)
        assert as_viewed(open_image(tmp_path / "a.png")).getpixel((0, 0)) == pytest.approx(colour, abs=2)


@pytest.mark.parametrize("mode", Image.MODES)
def test_white_is_white_in_every_mode(mode):
    if mode.startswith("I;16"):
        image = Image.frombytes(mode, (2, 2), b"\xff" * 8)
    else:
        image = Image.new({"La": "LA", "RGBa": "RGBA"}.get(mode, "RGB"), (2, 2), "white").convert(mode)
    assert as_viewed(image).getpixel((0, 0)) == pytest.approx((255, 255, 255), abs=2)


@pytest.mark.parametrize(("side", "cause"), [(14_500, "truncated"), (16_000, "limit is 250"), (90_000, "limit is 250")])
def test_the_limit_on_pixels_is_above_a_phones_and_is_checked_before_decoding(tmp_path, side, cause):
    Image.new("1", (8, 8)).save(tmp_path / "a.png")
    content = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "a.png").write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:44])
    before = Image.MAX_IMAGE_PIXELS
    with pytest.raises(UnreadableImageError, match=cause):
        open_image(tmp_path / "a.png")
    assert before == Image.MAX_IMAGE_PIXELS
