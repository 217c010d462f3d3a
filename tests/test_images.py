import subprocess
import sys

import pytest
from PIL import Image

from tellmore.records import read_examples
from tellmore.runtime.images import open_image

WITHOUT_THEN_WITH_THE_MODELS = """
import sys, tellmore.alt_text.review, tellmore.corpus.building, tellmore.ratings, tellmore.report.ratings
assert "torch" not in sys.modules
assert not [name for name in sys.modules if name.startswith("modeling_relation_transformer")]
import modeling_relation_transformer.images
assert modeling_relation_transformer.images.open_image.__code__ == tellmore.runtime.images.open_image.__code__
"""


def test_images_open_without_torch_and_by_the_models_own_code():
    done = subprocess.run([sys.executable, "-c", WITHOUT_THEN_WITH_THE_MODELS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_phones_heic_photograph_is_found_and_opens_upright(tmp_path):
    stored, turned = Image.new("RGB", (64, 32), "red"), Image.Exif()
    stored.paste("blue", (32, 0, 64, 32))
    turned[0x0112] = 6  # the left edge is the top
    stored.save(tmp_path / "IMG_1.HEIC", exif=turned.tobytes(), quality=95)
    (example,) = read_examples(tmp_path)
    image = open_image(example.image)
    assert image.size == (32, 64)
    assert image.getpixel((16, 8)) == pytest.approx((255, 0, 0), abs=8)
