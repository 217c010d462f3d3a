import pytest
import torch
from transformers import TopPLogitsWarper

from modeling_relation_transformer.shortlists import NucleusWarper, largest


@pytest.mark.parametrize("words", [30, 4096, 5001])
def test_largest_is_topk(words):
    scores = torch.randn(7, words, generator=torch.Generator().manual_seed(0))
    scores[0, -1], scores[1, : words // 2] = 9, -torch.inf
    torch.testing.assert_close(tuple(largest(scores, 10)), tuple(scores.topk(10)), atol=0, rtol=0)


@pytest.mark.parametrize(("top_p", "least"), [(0.0, 1), (0.25, 1), (0.5, 200), (0.95, 1), (1.0, 1)])
def test_the_nucleus_is_the_librarys(top_p, least):
    """For flat and peaked rows, with ties and with banned words."""
    scores = torch.randn(8, 3000, generator=torch.Generator().manual_seed(0)) * torch.arange(8)[:, None]
    scores[2], scores[3, 20:] = scores[2].round(), -torch.inf
    found, expected = (
        kind(top_p, min_tokens_to_keep=least)(None, scores) for kind in (NucleusWarper, TopPLogitsWarper)
    )
    assert torch.equal(found, expected)
