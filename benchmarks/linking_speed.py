"""Linking 441 paragraphs for 12 systems, beside parsing and embedding phrase by phrase, in one run.

python benchmarks/linking_speed.py DATA/tell_me_more

The "systems" are 12 different sets of people's paragraphs, so that no text is linked twice. Their objects are DETR's
detections in the images that the folder has, taken in turn. Models are loaded before the clock starts. The peer keeps
nothing from one phrase to the next, so it is timed on one system and multiplied by 12, unless --whole is given.
"""

import argparse
import time
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

from sentence_transformers import SentenceTransformer

from modeling_relation_transformer import RegionSettings
from tellmore.discourse import load_linker
from tellmore.features import check_images, detect_objects
from tellmore.grounding.links import MIN_SCORE
from tellmore.grounding.paper_linker import MIN_COSINE
from tellmore.grounding.spacy_model import english
from tellmore.records import ImageObject, Text, read_examples
from tellmore.scoring.embeddings import DEFAULT_ENCODER

PARAGRAPHS, SYSTEMS = 441, 12


def phrase_by_phrase(text: Text, objects: Sequence[ImageObject], encoder: Any) -> list[int | None]:
    """Each sentence parsed alone, and each phrase embedded alone. The labels are embedded once a text, in one batch."""
    labels = [item.label for item in objects if item.score >= MIN_SCORE] or ["nothing"]
    vectors, links = encoder.encode(labels, normalize_embeddings=True), []
    for sentence in text.sentences:
        for chunk in english()(sentence).noun_chunks:
            if chunk.root.pos_ in ("NOUN", "PROPN"):
                cosines = vectors @ encoder.encode(chunk.text, normalize_embeddings=True)
                links.append(int(cosines.argmax()) if cosines.max() > MIN_COSINE else None)
    return links


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--whole", action="store_true", help="run the peer on all 12 systems")
    arguments = parser.parse_args()
    examples = read_examples("tell_me_more", arguments.folder)
    pictures, _ = check_images([example for example in examples if example.image])
    texts = [example.references[0] for example in examples[: PARAGRAPHS * SYSTEMS]]
    objects = list(islice(cycle(detect_objects(pictures, RegionSettings())), len(texts)))

    encoder, share = SentenceTransformer(DEFAULT_ENCODER), len(texts) if arguments.whole else PARAGRAPHS
    phrase_by_phrase(texts[0], objects[0], encoder)
    start = time.perf_counter()
    for text, of_image in zip(texts[:share], objects, strict=False):
        phrase_by_phrase(text, of_image, encoder)
    peer = (time.perf_counter() - start) * len(texts) / share
    print(f"phrase by phrase: {peer:.0f} s for {len(texts):,} paragraphs")
    for name in ("kinds", "paper"):
        linker: Any = load_linker(name)
        linker.encoder.encode(["loads the model"])
        start = time.perf_counter()
        linker.link(texts, objects)
        seconds = time.perf_counter() - start
        print(f"{name}: {seconds:.1f} s, {peer / seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
