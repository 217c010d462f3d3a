"""What the context LSTM's frozen encoders make of images and contexts, through the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modeling_relation_transformer.context_encoders import ContextEncoder, EncoderSettings, ReadContext, read_context
from modeling_relation_transformer.kept_encoders import encoder_files
from tellmore.features.cache import Cache, fill
from tellmore.features.images import Picture
from tellmore.features.regions import Regions, backbone_record, extract_regions
from tellmore.runtime.devices import find_device
from tellmore.runtime.pretrained import loading, revision
from tellmore.runtime.storage import digest, file_digest

_BATCH = 32


@dataclass(frozen=True)
class Encoded:
    """A picture's feature map and its context. The features stay on disk until they are asked for."""

    image: Regions
    context: ReadContext | None
    cache: Cache | None

    @property
    def key(self) -> str:
        return digest([self.image.key, self.context and self.context.kept])

    @property
    def context_features(self) -> np.ndarray | None:
        return self.cache.require_array(digest(self.context.ids)) if self.context and self.cache else None


def encoder_origins(settings: EncoderSettings, with_context: bool) -> dict[str, Any]:
    """What names each encoder in the cache. A folder is known by its files, and not by where it lies."""
    origins = {"backbone": backbone_record(settings.regions())}
    if with_context:
        origins["context_encoder"] = {"name": settings.context_encoder, "revision": revision(settings.context_encoder)}
    return {
        key: origin | {"name": None} if Path(str(origin["name"])).is_dir() else origin
        for key, origin in origins.items()
    }


def signed_origins(settings: EncoderSettings, origins: dict[str, Any]) -> dict[str, Any]:
    """For a checkpoint to keep. The copies of its encoders take these names for as long as the signature fits them."""
    return {"names": origins, "signature": _signature(settings, "context_encoder" in origins)}


def kept_origins(settings: EncoderSettings, with_context: bool, signed: dict[str, Any]) -> dict[str, Any]:
    """An encoder that was swapped or resized must not write into the cache under its predecessor's name."""
    fits = signed.get("signature") == _signature(settings, with_context)
    return signed["names"] if fits else encoder_origins(settings, with_context)


def _signature(settings: EncoderSettings, with_context: bool) -> str:
    files = []
    for source in settings.sources(with_context).values():
        with loading(source, "encoder"):
            files += encoder_files(source)
    return digest([settings.backbone_size, *map(file_digest, files)])


def encode_pictures(
    pictures: Sequence[Picture], settings: EncoderSettings, origins: dict[str, Any], device: str | None = None
) -> list[Encoded]:
    """Contexts are read only if `origins` has their encoder.

    Images and contexts are cached apart, each by its content, so every pairing of them reuses the same entries.
    """
    contexts: list[ReadContext | None] = [None] * len(pictures)
    cache = None
    if "context_encoder" in origins:
        cache = Cache("contexts", origins["context_encoder"])
        with loading(settings.context_encoder, "context encoder"):
            contexts = [read_context(picture.example.context, settings) for picture in pictures]
        _fill(cache, [context for context in contexts if context], settings.context_encoder, device)
    images = extract_regions(pictures, settings.regions(), device, origins["backbone"])
    return [Encoded(image, context, cache) for image, context in zip(images, contexts, strict=True)]


def model_inputs(processor: Any, encoded: Sequence[Encoded]) -> dict[str, Any]:
    maps, contexts = [item.image.features for item in encoded], [item.context for item in encoded]
    return processor.from_features(maps, contexts, [item.context_features for item in encoded])


def _fill(cache: Cache, contexts: Sequence[ReadContext], name: str, device: str | None) -> None:
    by_key = {digest(context.ids): context for context in sorted(contexts, key=lambda context: len(context.ids))}
    if all(map(cache.has_array, by_key)):
        return
    with loading(name, "context encoder"):
        encoder = ContextEncoder(name, find_device(device))

    def store(keys: Sequence[str], batch: list[ReadContext]) -> None:
        for key, features in zip(keys, encoder(batch), strict=True):
            cache.write_array(key, features.numpy())

    keys = list(by_key)
    fill(
        "Encoding contexts", cache.folder, keys, size=_BATCH, has=cache.has_array, read=by_key.__getitem__, store=store
    )
