"""The fast path against the library's own loops over `forward`, on models wide enough for their layers to be packed."""

import copy
import inspect
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoModelForImageTextToText, GenerationMixin, LogitsProcessor, StoppingCriteria
from transformers.generation.utils import GENERATION_MODES_MAPPING

import modeling_relation_transformer as ours
from modeling_relation_transformer import kernels, packed_weights, search
from modeling_relation_transformer.group_search import CACHE
from modeling_relation_transformer.steps_relation_transformer import RelationTransformerSteps
from tellmore.backends import Request
from tellmore.backends.own_models import RegionBackend
from tellmore.decoding import plan_runs

pytestmark = pytest.mark.filterwarnings("error:the fast path", "error:this torch has no oneDNN")

IMAGES, WORDS, END = 6, 40, 2
KINDS = ("relation transformer", "LSTM", "LSTM with copying", "OSCAR", "OSCAR with copying")
SEARCHES = {
    "greedy": {},
    "beam": {"num_beams": 3, "num_return_sequences": 2},
    "early stopping": {"num_beams": 2, "early_stopping": True, "length_penalty": 1.0},
    "diverse": {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 0.5},
    "groups of 2": {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0, "num_return_sequences": 4},
    "samples": {"do_sample": True, "top_p": 0.9, "num_return_sequences": 3},
    "beam samples": {"do_sample": True, "num_beams": 2},
    "prefix": {"num_beams": 2, "decoder_input_ids": torch.tensor([[1, 5 + row, 9] for row in range(IMAGES)])},
    "padded prefix": {
        "decoder_input_ids": torch.tensor([[1, 0, 7], [1, 8, 9]] * (IMAGES // 2)),
        "decoder_attention_mask": torch.tensor([[1, 0, 1], [1, 1, 1]] * (IMAGES // 2)),
    },
}


def build(kind, words=WORDS):
    """A model whose texts end at different times, and its inputs, with padding."""
    torch.manual_seed(0)
    mask = (torch.arange(4) < torch.tensor([4, 2, 1, 3, 4, 4])[:, None]).long()
    corners, ids, copies = torch.rand(IMAGES, 4, 2) / 2, torch.randint(5, 15, (IMAGES, 4)) * mask, "copying" in kind
    features, sizes = 3 * torch.randn(IMAGES, 4, 32), {"vocab_size": words, "feature_size": 32, "hidden_size": 32}
    inputs = {"region_features": features, "boxes": torch.cat([corners, corners + 0.3], -1), "region_mask": mask}
    layers = {"intermediate_size": 48, "num_attention_heads": 4}
    if "LSTM" in kind:
        sizes |= {"context_size": 32, "embedding_size": 32, "attention_size": 32, "attention_grid": 3}
        model = ours.ContextLSTMForConditionalGeneration(ours.ContextLSTMConfig(**sizes, copy_context=copies))
        inputs = {"image_features": features, "context_features": torch.randn(IMAGES, 4, 32), "context_mask": mask}
        inputs |= {"copy_ids": ids, "copy_positions": torch.arange(4).expand(IMAGES, -1)} if copies else {}
        for weight in model.parameters():
            weight.data *= 4
    elif "OSCAR" in kind:
        sizes |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": END, "mask_token_id": 3, "num_hidden_layers": 2}
        sizes |= {"objective": "next_token", "copy_context": True} if copies else {}
        model = ours.OscarForConditionalGeneration(ours.OscarConfig(**sizes, **layers, initializer_range=0.2))
        inputs |= {"context_ids": ids, "context_mask": mask}
    else:
        config = ours.RelationTransformerConfig(**sizes, **layers, encoder_layers=1, decoder_layers=2)
        model = ours.RelationTransformerForConditionalGeneration(config)
    model.generation_config.update(exponential_decay_length_penalty=(2, 1.3), max_new_tokens=10)
    return model.eval(), inputs


def texts(model, inputs, **settings):
    torch.manual_seed(1)
    return model.generate(**inputs, **settings).tolist()


def first_logits(model, inputs):
    return model.generate(**inputs, max_new_tokens=1, return_dict_in_generate=True, output_logits=True).logits[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_fast_path_is_taken_and_in_fp32_gives_the_tokens_of_the_plain_path(kind, monkeypatch):
    model, inputs = build(kind)
    expected = {name: texts(model, inputs, **settings) for name, settings in SEARCHES.items()}
    assert len({text.index(END) for text in expected["samples"] if END in text}) > 2
    model.for_inference("fp32")
    assert texts(model, inputs, **SEARCHES["padded prefix"]) == expected.pop("padded prefix")
    monkeypatch.setattr(type(model), "__call__", None)  # so a search that falls back to `forward` fails
    for name, found in expected.items():
        assert texts(model, inputs, **SEARCHES[name]) == found, name


def rename_in_the_library(monkeypatch, name):
    """Gives a private method of `GenerationMixin` another name, as a later release of transformers might."""
    monkeypatch.setattr(GenerationMixin, f"{name}_moved", vars(GenerationMixin)[name], raising=False)
    monkeypatch.delattr(GenerationMixin, name)
    for member in vars(GenerationMixin).values():
        if inspect.isfunction(function := inspect.unwrap(member)):
            names = tuple(f"{name}_moved" if used == name else used for used in function.__code__.co_names)
            monkeypatch.setattr(function, "__code__", function.__code__.replace(co_names=names))
    for mode, method in GENERATION_MODES_MAPPING.items():
        monkeypatch.setitem(GENERATION_MODES_MAPPING, mode, f"{name}_moved" if method == name else method)


@pytest.mark.parametrize(
    "name",
    [
        "_sample",
        "_beam_search",
        "_prefill",
        "_get_logits_processor",
        "_get_top_k_continuations",
        "_check_early_stop_heuristic",
        "_valid_auto_compile_criteria",
    ],
)
def test_a_library_that_has_moved_costs_a_warning_and_changes_no_text(name, monkeypatch):
    models = [build(kind) for kind in KINDS[::2]]
    searches = [SEARCHES[search] for search in ("samples", "beam", "diverse", "groups of 2")]
    expected = [texts(model, inputs, **settings) for model, inputs in models for settings in searches]
    rename_in_the_library(monkeypatch, name)
    for model, _ in models:
        with pytest.warns(UserWarning, match="the fast path does not work.*plain path, in fp32"):
            assert model.for_inference("int8").inference_precision == "fp32"
    assert [texts(model, inputs, **settings) for model, inputs in models for settings in searches] == expected


def test_a_library_that_no_longer_has_the_beams_reordered_costs_a_warning(monkeypatch):
    monkeypatch.setattr(search.Search, "_reorder_cache", lambda _, steps, parents: steps)
    with pytest.warns(UserWarning, match="the fast path does not work"):
        build(KINDS[0])[0].for_inference()


def test_a_fast_path_that_cannot_be_imported_costs_a_warning(monkeypatch):
    model, inputs = build(KINDS[0])
    expected = texts(model, inputs)
    monkeypatch.setitem(sys.modules, search.__name__, None)
    with pytest.warns(UserWarning, match="the fast path does not work"):
        assert texts(model.for_inference(), inputs) == expected


def test_only_for_inference_takes_the_fast_path_and_it_draws_no_random_number(monkeypatch):
    model, inputs = build(KINDS[0])
    state = torch.get_rng_state()
    fast = copy.deepcopy(model).for_inference("fp32")
    assert torch.equal(torch.get_rng_state(), state)
    monkeypatch.setattr(search, "Search", None)
    assert len(texts(model, inputs)) == IMAGES
    with pytest.raises(TypeError, match="not callable"):
        texts(fast, inputs)


def test_the_fast_path_sorts_only_the_best_words(monkeypatch):
    model, inputs = build(KINDS[0], words=2111)
    model.for_inference("fp32")
    calls, largest, nucleus = set(), search.largest, search.NucleusWarper.__call__
    monkeypatch.setattr(search, "largest", lambda *given: calls.add("beam") or largest(*given))
    monkeypatch.setattr(search.NucleusWarper, "__call__", lambda *given: calls.add("samples") or nucleus(*given))
    for name in ("beam", "samples"):
        texts(model, inputs, **SEARCHES[name])
    assert calls == {"beam", "samples"}


def test_long_texts_and_a_large_vocabulary_change_nothing():
    model, inputs = build(KINDS[0], words=2111)
    model.generation_config.exponential_decay_length_penalty = None
    settings = {"num_beams": 2, "max_new_tokens": 35, "return_dict_in_generate": True, "output_scores": True}
    expected, found = (
        one.generate(**inputs, **settings) for one in (copy.deepcopy(model), model.for_inference("fp32"))
    )
    assert found.sequences.shape[1] == 36
    for name in ("sequences", "sequences_scores", "beam_indices", "scores"):
        torch.testing.assert_close(found[name], expected[name], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("beams", [1, 2])
def test_finished_rows_leave_the_model_but_not_the_processors(beams, monkeypatch):
    model, inputs = build(KINDS[0])
    model.for_inference("fp32")  # before its trial can be counted
    computed, seen, logits = [], [], RelationTransformerSteps.logits
    monkeypatch.setattr(
        RelationTransformerSteps, "logits", lambda *a: computed.append(len(found := logits(*a))) or found
    )

    class EndsInTurn(LogitsProcessor):
        def __call__(self, input_ids, scores):
            seen.append(len(scores))
            ends = torch.arange(IMAGES).repeat_interleave(beams) + 2 <= input_ids.shape[1]
            return scores.index_copy(1, torch.tensor([END]), torch.where(ends, 99.0, -99.0)[:, None])

    model.generate(**inputs, num_beams=beams, logits_processor=[EndsInTurn()])
    assert computed == [beams * images for images in (6, 6, 5, 4, 3, 2, 1)]
    assert seen == [beams * IMAGES] * 7


def test_a_stopping_criterion_of_ones_own_ends_rows():
    class AtThreeEvenTokens(StoppingCriteria):
        def __call__(self, input_ids, scores, **_):
            return (input_ids % 2 == 0).sum(1) >= 3

    model, inputs = build("LSTM")
    settings = {"stopping_criteria": [AtThreeEvenTokens()]}
    expected = texts(model, inputs, **settings)
    assert texts(model.for_inference("fp32"), inputs, **settings) == expected != texts(model, inputs)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
@pytest.mark.parametrize("kind", KINDS)
def test_reduced_precision_rounds_the_logits_and_no_more(kind, precision):
    model, inputs = build(kind)
    exact = first_logits(model, inputs)
    rounded = first_logits(model.for_inference(precision), inputs)
    assert model.inference_precision == precision
    assert 1e-4 < (rounded - exact).norm() / exact.norm() < 0.08
    assert len(texts(model, inputs, **SEARCHES["groups of 2"])) == 4 * IMAGES


def test_int8_of_a_row_does_not_depend_on_its_batch_or_overflow():
    weight, inputs = torch.ones(32, 64), torch.stack([torch.ones(64), -torch.ones(64), torch.full((64,), 1e4)])
    product = kernels.packer("int8", torch.device("cpu"))(weight, None)
    torch.testing.assert_close(product(inputs), inputs @ weight.T)
    assert torch.equal(product(torch.zeros(1, 64)), torch.zeros(1, 32))


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_generate_follows_any_change_to_the_weights(precision):
    model, inputs = build(KINDS[0])
    before = first_logits(model.for_inference(precision), inputs)
    for layer in (model.lm_head, model.decoder.layers[1].self_attention.value, model.encoder.projection):
        layer.weight.data[3] += torch.linspace(-1, 1, 32)
        after = first_logits(model, inputs)
        assert not torch.allclose(after, before)
        assert torch.equal(before := after, first_logits(copy.deepcopy(model), inputs))
    with torch.no_grad():
        model.lm_head.weight[4, 1] += 1
    assert not torch.allclose(first_logits(model, inputs), before)


def test_the_model_saves_copies_and_trains_as_before(tmp_path):
    model, inputs = build("OSCAR")
    original, found = copy.deepcopy(model), first_logits(model.for_inference("int8"), inputs)
    model.save_pretrained(tmp_path)
    loaded = AutoModelForImageTextToText.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), original.state_dict(), atol=0, rtol=0)
    assert torch.equal(first_logits(pickle.loads(pickle.dumps(model)), inputs), found)

    assert texts(model.train(), inputs) == texts(original.train(), inputs)
    assert model.inference_precision == "fp32"
    model(**inputs, labels=torch.full((IMAGES, 3), 7)).loss.backward()
    assert model.bert.img_embedding.weight.grad.any()
    assert torch.equal(first_logits(model.eval(), inputs), found)
    exact = first_logits(original.eval(), inputs)
    torch.testing.assert_close(first_logits(model.for_inference("fp32"), inputs), exact, atol=1e-4, rtol=1e-4)


def test_threads_share_a_model():
    model, inputs = build(KINDS[0])
    expected = [texts(model, inputs, num_beams=beams) for beams in (1, 2, 3)]
    model.for_inference("fp32")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda beams: texts(model, inputs, num_beams=beams), (1, 2, 3))) == expected


def test_what_the_fast_path_lacks_comes_from_forward():
    model, inputs = build(KINDS[0])
    assert model.generate(**inputs, return_dict_in_generate=True)[CACHE].get_seq_length() > 0
    found = model.for_inference("int8").generate(**inputs, return_dict_in_generate=True, output_attentions=True)
    assert found.cross_attentions[0][0].shape == (IMAGES, 4, 1, 4)
    calls = []
    model.decoder.layers[0].register_forward_hook(lambda *_: calls.append(1))
    assert len(texts(model, inputs)[0]) - 1 == len(calls)


def test_encoded_images_serve_several_calls():
    model, inputs = build("LSTM")
    encoded = {"encoder_outputs": model.for_inference("int8").encode(**inputs)}
    for beams in (3, 2):
        assert texts(model, encoded, num_beams=beams) == texts(model, inputs, num_beams=beams)


@pytest.mark.parametrize("kind", KINDS[::2])
def test_decoders_that_share_a_search_write_what_they_would_alone(kind):
    model, inputs = build(kind)
    tokenizer = SimpleNamespace(all_special_ids=[0], decode=lambda tokens, **_: str([one for one in tokens if one]))
    model.generation_config.suppress_tokens = [0]
    writer = RegionBackend(model.for_inference("fp32"), SimpleNamespace(tokenizer=tokenizer, regions="external"), 8)
    writer.rows_at_once = 3 * IMAGES
    runs = plan_runs(["g", "b2", "tb", "n50", "pure"], [0])
    requests = [Request(None, sample_key=key) for key in "abcdef"]
    encoded = {"encoder_outputs": model.encode(**inputs)} | {name: inputs[name] for name in {"region_mask"} & {*inputs}}
    together = {run.system: found for run, found in writer.decode(encoded, requests, runs)}
    writer.rows_at_once = 0
    assert together == {run.system: found for run, found in writer.decode(encoded, requests, runs)}
    assert together["n50"] != together["pure"]


def test_a_torch_without_the_routines_falls_back_and_says_so(monkeypatch):
    model, inputs = build(KINDS[0])
    expected = texts(model, inputs)
    for name in ("_onednn_fp32", "_int8"):
        monkeypatch.setattr(kernels, name, lambda *_: torch.ops.mkldnn.no_such_routine)
    with pytest.warns(UserWarning, match="int8 cannot be had on cpu.*using fp32"):
        model.for_inference("int8")
    assert (model.inference_precision, texts(model, inputs)) == ("fp32", expected)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch was built without oneDNN")
def test_a_torch_that_cannot_pack_fp32_says_that_it_is_slower(monkeypatch):
    monkeypatch.setattr(kernels, "_onednn_fp32", lambda *_: torch.ops.mkldnn.no_such_routine)
    with pytest.warns(UserWarning, match="no oneDNN routine"):
        build(KINDS[0])[0].for_inference("fp32")


def test_a_model_that_is_moved_or_cast_gets_what_it_can():
    model, inputs = build(KINDS[0])
    assert copy.deepcopy(model).for_inference("int8").to("meta").inference_precision == "fp32"
    expected = texts(copy.deepcopy(model).double(), inputs)
    texts(model.for_inference("int8"), inputs)
    assert (model.double().inference_precision, texts(model, inputs)) == ("fp64", expected)


@pytest.mark.parametrize(("native", "expected"), [(True, "bf16"), (False, "fp32")])
def test_auto_is_bf16_where_the_cpu_has_it(native, expected, monkeypatch):
    monkeypatch.setattr(packed_weights, "has_bf16", lambda _: native)
    assert build(KINDS[0])[0].for_inference().inference_precision == expected


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match="'fp8': choose auto, fp32, bf16, int8"):
        build(KINDS[0])[0].for_inference("fp8")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("kind", KINDS)
def test_a_gpu_gives_the_tokens_of_its_plain_path(kind):
    model, inputs = build(kind)
    reference, model = copy.deepcopy(model).cuda(), model.for_inference("int8").cuda()
    for name, settings in SEARCHES.items():
        given = {key: one.cuda() if torch.is_tensor(one) else one for key, one in (inputs | settings).items()}
        assert texts(model, given) == texts(reference, given), name
    inputs = {key: one.cuda() for key, one in inputs.items()}
    exact = first_logits(reference, inputs)
    assert 1e-4 < (first_logits(model.for_inference("bf16"), inputs) - exact).norm() / exact.norm() < 0.08
