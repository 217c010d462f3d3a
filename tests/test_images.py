import subprocess
import sys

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
