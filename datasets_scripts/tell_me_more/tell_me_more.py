"""Tell-me-more for `datasets`. README.md beside this file is its card."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath, PurePosixPath

import datasets

from tellmore.records.files.image_files import images_by_name
from tellmore.records.published.ade20k import annotation_files, read_ade20k
from tellmore.records.published.tell_me_more import (
    CAPTIONS,
    SEQUENCES,
    SPLITS,
    read_captions,
    read_descriptions,
    texts_folder,
)
from tellmore.records.types import ImageObject

from ..folder_builder import FolderBuilder, Row

_TEXT = datasets.Value("string")


class TellMeMore(FolderBuilder):
    INFO = datasets.DatasetInfo(
        description="Five-sentence descriptions of rooms (Ilinykh, Zarrieß and Schlangen 2019).",
        homepage="https://github.com/clp-research/image-description-sequences",
        license="Texts: none is stated. Images: ADE20K's terms, for non-commercial research and education",
        features=datasets.Features(
            {
                "image_id": _TEXT,
                "image": datasets.Image(),
                "sentences": datasets.List(_TEXT),
                "paragraph": _TEXT,
                "category": _TEXT,
                "subcategory": _TEXT,
                "captions": datasets.List(_TEXT),
                "objects": datasets.List(
                    {"label": _TEXT, "attribute": _TEXT, "box": datasets.List(datasets.Value("float64"))}
                ),
                "image_path": _TEXT,
            }
        ),
    )
    PUBLISHED_SPLITS = (("train", 3527), ("validation", 441), ("test", 441), ("extra", 1293))
    WHERE_IMAGES_GO = (
        "The pictures are ADE20K's, which you get under its own terms from https://ade20k.csail.mit.edu. "
        "Put them, or a link to their folder, anywhere below {folder}, or load the config 'text'"
    )

    def _sources(self) -> Iterable[PurePath]:
        texts = [texts_folder(self.folder) / name for name in (SEQUENCES, SPLITS, CAPTIONS)]
        return [*texts, *annotation_files(self.folder).values()]

    def _images(self) -> Iterable[PurePath]:
        return images_by_name(self.folder).values()

    def _rows(self) -> Iterator[tuple[str, Row]]:
        descriptions = list(read_descriptions(self.folder, images=self.has_images))
        captions = read_captions(self.folder, {description.example.id for description in descriptions})
        annotations = annotation_files(self.folder)
        for description in descriptions:
            annotation = annotations.get(PurePosixPath(description.image_path).stem)
            example = description.example
            (text,) = example.references
            row = {
                "image_id": example.id,
                "image": example.image,
                "sentences": text.sentences,
                "paragraph": text.string,
                "category": description.category,
                "subcategory": description.subcategory,
                "captions": captions.get(example.id, []),
                "objects": None if annotation is None else list(map(_object, read_ade20k(annotation))),
                "image_path": description.image_path,
            }
            yield str(example.split), row


def _object(item: ImageObject) -> Row:
    return {"label": item.label, "attribute": item.attribute, "box": list(item.box)}
