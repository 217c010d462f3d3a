"""Opening and passing on images.

The models' package opens images, so that this code travels with a checkpoint. Importing that package registers the
models, which takes torch and several seconds. Its one file about images needs neither, and is loaded here alone.
The package cannot put off registering until `transformers` is imported: its own files import that library, and would
then be asked for their classes while they are half made.
"""

import io
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from PIL import Image
from wrapt import register_post_import_hook


def _load_alone(package: str, name: str) -> None:
    """As `import package.name` would, but the package itself is left until something else asks for it."""
    if package in sys.modules or not (parent := find_spec(package)):
        return
    spec = PathFinder.find_spec(f"{package}.{name}", parent.submodule_search_locations)
    if spec and spec.loader:
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[spec.name] = module
        register_post_import_hook(lambda loaded: setattr(loaded, name, module), package)


_load_alone("modeling_relation_transformer", "images")

from modeling_relation_transformer.images import MOST_PIXELS, UnreadableImageError, as_viewed, open_image  # noqa: E402

__all__ = ["MOST_PIXELS", "UnreadableImageError", "as_viewed", "open_image", "plain_jpeg"]


def plain_jpeg(image: Image.Image, longest_side: int, quality: int) -> bytes:
    """The pixels alone, since metadata can hold a caption or a place. A larger `image` is shrunk in place."""
    image.thumbnail((longest_side, longest_side))
    image.info.clear()
    image.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()
