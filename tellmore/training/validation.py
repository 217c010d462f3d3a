"""Scoring a model in training on the texts that it really writes. Teacher forcing would flatter it."""

import logging
from collections.abc import Sequence

from accelerate import Accelerator
from accelerate.utils import gather_object

from tellmore.backends import Backend, Request
from tellmore.decoding import plan_runs
from tellmore.features import Picture
from tellmore.runtime.progress import progress
from tellmore.scoring import Scorer

_log = logging.getLogger(__name__)


class Validation:
    """Each process writes greedy texts for its share of the images, and each image is scored once."""

    def __init__(
        self, writer: Backend, pictures: Sequence[Picture], accelerator: Accelerator, tokenizer: str, decoder: str = "g"
    ) -> None:
        (self.run,) = plan_runs([decoder], [0])
        self.writer, self.shows_progress = writer, accelerator.is_main_process
        self.ids = [picture.example.id for picture in pictures]
        self.share = pictures[accelerator.process_index :: accelerator.num_processes]
        if len(pictures) == 1:
            _log.warning("CIDEr is 0 for one validation image, so the best checkpoint is simply the last")
        references = [[text.string for text in picture.example.references] for picture in pictures]
        self.scorer = Scorer(references, metrics=("bleu", "rouge_l", "cider"), tokenizer=tokenizer, ids=self.ids)
        writer.prepare(self.share)

    def __call__(self) -> dict[str, float]:
        written: list[tuple[str, str]] = []
        with progress("Validating", len(self.share), show=self.shows_progress) as advance:
            for start in range(0, len(self.share), self.writer.batch_size):
                batch = self.share[start : start + self.writer.batch_size]
                ids = [picture.example.id for picture in batch]
                texts = self.writer.generate([Request(picture) for picture in batch], self.run)
                written += zip(ids, (best.text for (best,) in texts), strict=True)
                advance(len(batch))
        by_id = dict(gather_object(written))
        return dict(self.scorer.score([by_id[identity] for identity in self.ids]).corpus)
