import numpy as np
import pytest
from PIL import Image

from modeling_relation_transformer.images import UnreadableImageError, open_image


def palette(transparent):
    image = Image.new("P", (4, 4), 1)
    image.putpalette([0, 0, 0, 200, 30, 30])
    if transparent:
        image.info["transparency"] = 1
    return image


@pytest.mark.parametrize(
    ("image", "suffix", "seen"),
    [
        (Image.new("L", (4, 4), 90), "png", (90, 90, 90)),
        (Image.new("1", (4, 4), 1), "png", (255, 255, 255)),
        (palette(False), "png", (200, 30, 30)),
        (palette(True), "png", (255, 255, 255)),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "tiff", (255, 0, 0)),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "png", (255, 255, 255)),
        (Image.new("LA", (4, 4), (0, 51)), "png", (204, 204, 204)),
        (Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)), "png", (100, 100, 100)),
        (Image.fromarray(np.full((4, 4), 0.2, np.float32)), "tiff", (51, 51, 51)),
    ],
)
def test_every_mode_opens_as_a_viewer_shows_it(tmp_path, image, suffix, seen):
    image.save(tmp_path / f"image.{suffix}")
    assert open_image(tmp_path / f"image.{suffix}").getpixel((0, 0)) == seen


def test_a_rotated_photograph_is_upright(tmp_path):
    image, exif = Image.new("RGB", (40, 20), "blue"), Image.Exif()
    image.paste("red", (0, 0, 20, 20))
    exif[0x0112] = 6  # turn clockwise to view, which brings the left half to the top
    image.save(tmp_path / "image.jpg", exif=exif)
    upright = open_image(tmp_path / "image.jpg")
    assert upright.size == (20, 40)
    assert upright.getpixel((10, 5))[0] > 200


def test_a_cut_off_file_is_unreadable(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "image.jpg")
    (tmp_path / "image.jpg").write_bytes((tmp_path / "image.jpg").read_bytes()[:900])
    with pytest.raises(UnreadableImageError, match=r"image\.jpg: .*truncated"):
        open_image(tmp_path / "image.jpg")
