"""What a model that reads contexts tells its user about them."""

import logging
from collections.abc import Sequence

from tellmore.features import Picture
from tellmore.runtime.errors import some_of

_log = logging.getLogger(__name__)


def context_notes(
    pictures: Sequence[Picture], cut: Sequence[bool], limit: int, reads_context: bool, setting: str | None = None
) -> list[str]:
    """Warns of contexts that are ignored, missing, or `cut` at `limit` tokens, and returns those warnings.

    `setting` is the key of a training recipe that holds the limit.
    """
    splits = {picture.example.split for picture in pictures}
    where = f"{split.capitalize()} split: " if len(splits) == 1 and (split := splits.pop()) else ""
    given = sum(bool((picture.example.context or "").strip()) for picture in pictures)
    notes = []
    if given and not reads_context:
        notes.append("This model was trained without contexts, so it ignores those of the data.")
    if reads_context and given < len(pictures):
        notes.append(f"{where}{len(pictures) - given:,} of {len(pictures):,} images have no context.")
    ids = [picture.example.id for picture, is_cut in zip(pictures, cut, strict=True) if is_cut]
    if reads_context and ids:
        advice = f" Train with a higher {setting} to read more." if setting else ""
        notes.append(
            f"{where}{len(ids):,} of {given:,} contexts are cut at {limit} tokens: ids {some_of(ids, 3)}.{advice}"
        )
    for note in notes:
        _log.warning("%s", note)
    return notes
