import pytest
import torch
from transformers import (
    BlipConfig,
    BlipForConditionalGeneration,
    BlipForImageTextRetrieval,
    BlipImageProcessor,
    BlipProcessor,
    GenerationConfig,
    GPT2Config,
    SuppressTokensLogitsProcessor,
    VisionEncoderDecoderConfig,
    VisionEncoderDecoderModel,
    ViTConfig,
    ViTImageProcessor,
)

from modeling_relation_transformer import train_word_tokenizer
from tellmore import InputError
from tellmore.backends import Request, Run
from tellmore.decoding import DEFAULT_MODEL, Decoder, generate_texts, load_model, plan_runs
from tellmore.features import check_images
from tellmore.records import read_examples

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = SIZES | {"image_size": 32, "patch_size": 16, "initializer_range": 0.5}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
PIXELS = {"size": {"height": 32, "width": 32}}


@pytest.fixture(scope="module")
def pictures(rooms):
    return check_images(read_examples(rooms), 2)[0]


def save_blip(folder, tokenizer):
    text = (
        SIZES
        | TOKENS
        | {"vocab_size": len(tokenizer), "sep_token_id": 2, "encoder_hidden_size": 16, "tie_word_embeddings": False}
    )
    BlipForConditionalGeneration(
        BlipConfig(text_config=text, vision_config=VISION, tie_word_embeddings=False)
    ).save_pretrained(folder)
    BlipProcessor(BlipImageProcessor(**PIXELS), tokenizer).save_pretrained(folder)


def save_encoder_decoder(folder, tokenizer):
    decoder = GPT2Config(vocab_size=len(tokenizer), n_embd=16, n_layer=1, n_head=2, tie_word_embeddings=False, **TOKENS)
    model = VisionEncoderDecoderModel(
        VisionEncoderDecoderConfig.from_encoder_decoder_configs(ViTConfig(**VISION), decoder)
    )
    model.generation_config = GenerationConfig(**TOKENS, decoder_start_token_id=1, num_beams=3, no_repeat_ngram_size=1)
    for part in (model, tokenizer, ViTImageProcessor(**PIXELS)):
        part.save_pretrained(folder)


@pytest.mark.parametrize("save", [save_blip, save_encoder_decoder])
def test_a_plain_captioner_runs_every_kind_of_decoder_without_its_saved_settings(save, pictures, tmp_path):
    torch.manual_seed(0)
    save(tmp_path / "model", train_word_tokenizer(["a b c d e f g h i j k l m n o p"]))
    loaded = load_model(tmp_path / "model", sentences=5, max_new_tokens=8, precision="fp32")
    rows = generate_texts(loaded, pictures, plan_runs(["g", "b2", "db2", "n50"], [0]), tmp_path)
    assert len(rows) == 8
    assert (loaded.record["prompt"], loaded.record["sentences"]) == (None, None)

    writer, requests = loaded.backend, [Request(picture) for picture in pictures]
    pixels = writer.encode(requests)["pixel_values"]
    greedy = writer.model.generate(pixel_values=pixels, num_beams=1, no_repeat_ngram_size=0, max_new_tokens=8)
    assert [row.text.string for row in rows[:2]] == writer.tokenizer.batch_decode(greedy, skip_special_tokens=True)
    assert rows[0].text.string
    beams = writer.generate(requests, Run(Decoder.named("b2"), None, "b2", count=2, log_probabilities=True))
    assert [best.text for best, _ in beams] == [row.text.string for row in rows[2:4]]
    assert all(second.log_probability <= best.log_probability < 0 for best, second in beams)


def test_a_chat_model_writes_as_many_sentences_as_asked_from_one_encoding(pictures, tmp_path):
    loaded = load_model(DEFAULT_MODEL, sentences=2)
    encodings = []
    loaded.writer.model.model.vision_model.register_forward_hook(lambda *_: encodings.append(1))
    rows = generate_texts(loaded, pictures, plan_runs(["b2", "db2", "g", "n50"], [0]), tmp_path)
    assert [len(row.text.sentences) for row in rows] == [2] * 8
    assert not any(row.cut_off or "Describe" in row.text.string for row in rows)
    assert len(encodings) == 1
    assert loaded.record["prompt"] == "Describe this image in two sentences."


def test_a_checkpoint_for_another_task_is_not_filled_with_random_weights(tmp_path):
    save_blip(tmp_path, train_word_tokenizer(["a"]))
    BlipForImageTextRetrieval(BlipConfig.from_pretrained(tmp_path)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="lacks the weights 'text_decoder"):
        load_model(tmp_path)


@pytest.mark.parametrize("decoder", ["g", "b3", "db3", "st50"])
def test_a_candidates_log_probability_is_that_of_a_forward_pass(decoder, pictures, tmp_path):
    torch.manual_seed(0)
    tokenizer = train_word_tokenizer(["a b c d"])
    save_encoder_decoder(tmp_path, tokenizer)
    writer = load_model(tmp_path, max_new_tokens=5, precision="fp32").writer
    requests, count = [Request(picture) for picture in pictures], 3 if "b" in decoder else 1

    def words_only(_):  # so that a text tells its tokens; and the scores that this leaves are not the model's own
        others = [token for token in tokenizer.all_special_ids if token != TOKENS["eos_token_id"]]
        return [SuppressTokensLogitsProcessor(others)]

    run = Run(Decoder.named(decoder), 0, decoder, count=count, log_probabilities=True, guidance=words_only)
    found = writer.generate(requests, run)
    assert [len(texts) for texts in found] == [count, count]
    for pixels, texts in zip(writer.encode(requests)["pixel_values"], found, strict=True):
        for written in texts:
            words = tokenizer.encode(written.text, add_special_tokens=False)
            tokens = torch.tensor([[TOKENS["bos_token_id"], *words, *[TOKENS["eos_token_id"]] * (not written.cut_off)]])
            logits = writer.model(pixel_values=pixels[None], decoder_input_ids=tokens[:, :-1]).logits
            expected = logits.log_softmax(-1).gather(2, tokens[:, 1:, None]).sum()
            assert written.log_probability == pytest.approx(expected.item(), abs=1e-4)
