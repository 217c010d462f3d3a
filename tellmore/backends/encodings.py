"""What a chat model's vision tower makes of an image, through the cache. On a CPU it is most of a short text's cost."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from tellmore.features import Picture
from tellmore.features.cache import Cache


class KeptEncodings:
    def __init__(self, revision: str, model: Any, processor: Any) -> None:
        images = json.loads(processor.image_processor.to_json_string())
        self.cache = Cache("image-encodings", {"revision": revision, "dtype": str(model.dtype), "images": images})
        self.dtype = model.dtype

    def of(self, pictures: Sequence[Picture], encode: Callable[[Sequence[Picture]], Any]) -> Any:
        """What `encode(pictures)` gives, for which it is called with only those that the cache lacks."""
        stored = {picture.digest: self.cache.read_array(picture.digest) for picture in pictures}
        found = {key: torch.tensor(array, dtype=self.dtype) for key, array in stored.items() if array is not None}
        if lacking := [picture for picture in pictures if picture.digest not in found]:
            output = encode(lacking)
            if not _is_one_tensor_an_image(output, len(lacking)):  # then nothing of this model was ever stored
                return output
            for picture, encoding in zip(lacking, output.pooler_output, strict=True):
                self.cache.write_array(picture.digest, encoding.float().numpy())
                found[picture.digest] = encoding
        return BaseModelOutputWithPooling(pooler_output=[found[picture.digest] for picture in pictures])


def _is_one_tensor_an_image(output: Any, images: int) -> bool:
    """Models with an output class of their own pass on more than that."""
    plain = type(output) is BaseModelOutputWithPooling and isinstance(output.pooler_output, list | tuple)
    return plain and len(output.pooler_output) == images
