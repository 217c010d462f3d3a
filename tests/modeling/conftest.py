import pytest
import torch

from modeling_relation_transformer import RelationTransformerConfig, RelationTransformerForConditionalGeneration


@pytest.fixture
def make_model():
    def make(seed=0, **settings):
        torch.manual_seed(seed)
        sizes = dict(vocab_size=12, feature_size=10, hidden_size=16, intermediate_size=24, num_attention_heads=4)  # noqa: C408
        config = RelationTransformerConfig(**sizes | {"encoder_layers": 2, "decoder_layers": 2} | settings)
        return RelationTransformerForConditionalGeneration(config).eval()

    return make


@pytest.fixture
def regions():
    """Three images, with five, two and one regions."""
    random = torch.Generator().manual_seed(1)
    corners = torch.rand(3, 5, 2, generator=random) / 2
    return {
        "region_features": 3 * torch.randn(3, 5, 10, generator=random),
        "boxes": torch.cat([corners, corners + torch.rand(3, 5, 2, generator=random) / 2], -1),
        "region_mask": (torch.arange(5) < torch.tensor([[5], [2], [1]])).long(),
    }
