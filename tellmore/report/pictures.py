"""Images as `data:` URLs that a page can embed. It needs no Matplotlib."""

import base64
from pathlib import Path

from tellmore.runtime.images import open_image, plain_jpeg


def photograph(path: Path, longest_side: int = 640) -> tuple[str, float]:
    """A scaled-down JPEG of the image as a `data:` URL, and the ratio of its width to its height."""
    image = open_image(path)
    return data_url(plain_jpeg(image, longest_side, quality=82), "jpeg"), image.width / image.height


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
