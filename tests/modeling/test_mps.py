"""The models under the rules of Apple's MPS back end, which a stand-in applies on the CPU."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import modeling_relation_transformer as ours
from tests.modeling.test_for_inference import IMAGES, KINDS, SEARCHES, build, texts


class LikeMps(TorchDispatchMode):
    """Refuses float64, and adaptive pooling between two sizes of which neither divides the other."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if "adaptive" in operator.__name__:
            sizes = zip(arguments[0].shape[::-1], arguments[1][::-1], strict=False)
            if any(max(pair) % min(pair) for pair in sizes):
                raise RuntimeError("Adaptive pool MPS: sizes must be divisible")
        result = operator(*arguments, **options or {})
        if getattr(result, "dtype", None) == torch.float64:
            raise TypeError("MPS has no float64")
        return result


def test_the_stand_in_refuses_what_mps_does():
    with LikeMps():
        F.adaptive_avg_pool2d(torch.ones(1, 7, 7), 14)
        with pytest.raises(RuntimeError, match="divisible"):
            F.adaptive_avg_pool2d(torch.ones(1, 8, 8), 14)
        with pytest.raises(TypeError, match="float64"):
            torch.ones(1).double()


@pytest.mark.parametrize(("side", "grid"), [(8, 14), (7, 14), (8, 3), (5, 4), (1, 2), (6, 1)])
def test_the_lstm_attends_to_the_grid_that_adaptive_pooling_gives(side, grid):
    sizes = {"feature_size": 4, "context_size": 4, "hidden_size": 8, "embedding_size": 4, "attention_size": 4}
    torch.manual_seed(0)
    model = ours.ContextLSTMForConditionalGeneration(ours.ContextLSTMConfig(vocab_size=9, attention_grid=grid, **sizes))
    features, labels = torch.randn(2, side * side, 4), torch.tensor([[3, 4, 2], [5, 6, 2]])
    pooled = F.adaptive_avg_pool2d(features.mT.unflatten(2, (side, side)), grid).flatten(2).mT
    with LikeMps():
        found = model.eval()(features, labels=labels)
    torch.testing.assert_close(found.to_tuple(), model(pooled, labels=labels).to_tuple())


@pytest.mark.parametrize("kind", KINDS)
def test_every_model_trains_and_generates(kind):
    model, inputs = build(kind)
    searches = [SEARCHES[name] | {"max_new_tokens": 3} for name in ("samples", "beam", "groups of 2")]
    expected = [texts(model, inputs, **settings) for settings in searches]
    fast = copy.deepcopy(model).for_inference("fp32")
    with LikeMps():
        assert [texts(model, inputs, **settings) for settings in searches] == expected
        assert [texts(fast, inputs, **settings) for settings in searches] == expected
        model.train()(**inputs, labels=torch.full((IMAGES, 3), 7)).loss.backward()
