"""A corpus's sentence embeddings, through the cache: they are most of the work, and a stopped job keeps them."""

from collections.abc import Sequence

import numpy as np

from tellmore.features.cache import Cache
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest
from tellmore.scoring.embeddings import SentenceEncoder

_CHUNK = 1024


def embed(texts: Sequence[str], encoder: SentenceEncoder) -> np.ndarray:
    """Unit vectors, [N, D]."""
    cache = Cache("sentence-embeddings", {"model": encoder.name, "revision": encoder.revision})
    distinct = sorted(set(texts), key=lambda text: (len(text), text))  # texts of one length need no padding
    parts = []
    with progress("Embedding texts", len(distinct)) as advance:
        # The longest first, so that the memory which each batch frees is large enough for the next.
        for start in reversed(range(0, len(distinct), _CHUNK)):
            chunk = distinct[start : start + _CHUNK]
            if (vectors := cache.read_array(key := digest(chunk))) is None:
                cache.write_array(key, vectors := encoder.encode(chunk))
            parts.append(vectors)
            advance(len(chunk))
    place = {text: at for at, text in enumerate(distinct)}
    return np.concatenate(parts[::-1])[[place[text] for text in texts]]
