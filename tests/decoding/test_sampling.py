import pytest
import torch
from transformers import LogitsProcessorList

from tellmore.backends.logits_processors import settings_processors
from tellmore.decoding import Decoder

DRAWS = 4000


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pure", [0.1, 0.4, 0.2, 0.3]),
        ("s3", [0, 4 / 9, 2 / 9, 3 / 9]),
        ("n50", [0, 4 / 7, 0, 3 / 7]),
        ("n25", [0, 1, 0, 0]),
        ("st50", [1 / 30, 16 / 30, 4 / 30, 9 / 30]),
    ],
)
def test_draws_follow_the_decoders_distribution(name, expected):
    processors = LogitsProcessorList(settings_processors(Decoder.named(name), range(DRAWS)))
    tokens = processors(torch.zeros(DRAWS, 1), torch.tensor([0.1, 0.4, 0.2, 0.3]).log().repeat(DRAWS, 1)).argmax(-1)
    shares = (tokens.bincount(minlength=4) / DRAWS).tolist()
    assert shares == pytest.approx(expected, abs=0.025)
    assert [share == 0 for share in shares] == [share == 0 for share in expected]
