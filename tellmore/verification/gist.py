"""Whether a text as a whole is about an image, which single claims cannot tell: many images have a man in a shirt."""

from collections.abc import Sequence

from scipy.special import expit

from tellmore.features import Picture
from tellmore.features.image_text import ImageTextEncoder
from tellmore.records import Text
from tellmore.runtime.images import open_image

GIST_MODEL = "google/siglip-base-patch16-224"
# Chosen with benchmarks/other_captions.py. People's own captions lie far above the midpoint, where the curve is flat,
# so among texts about the right image the claims decide.
MIDPOINT, SLOPE = 0.05, 60.0


class Gist:
    """Turns SigLIP's cosine between an image and a text into a value between 0 and 1."""

    def __init__(self) -> None:
        self.encoder = ImageTextEncoder(GIST_MODEL)

    def record(self) -> dict[str, object]:
        return {"model": self.encoder.identity, "midpoint": MIDPOINT, "slope": SLOPE}

    def of(self, picture: Picture, texts: Sequence[Text]) -> list[float]:
        """A text is read without its headings, markup and reasoning."""
        if not texts:
            return []
        image = self.encoder.images([picture.digest], lambda _: open_image(picture.path), alone=True)[0]
        plain = [Text(" ".join(passage.string for passage in text.prose)) for text in texts]
        cosines = self.encoder.texts([self.encoder.pieces(text) for text in plain]) @ image
        return [max(round(value, 6), 1e-6) for value in expit(SLOPE * (cosines - MIDPOINT)).tolist()]
