"""A tiny random model and its real processor class, for each family of the Hub that the docs name."""

import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
ENDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TEXT = (
    SIZES | ENDS | {"num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.5, "max_position_embeddings": 4096}
)
VISION = SIZES | {"image_size": 32, "patch_size": 16, "initializer_range": 0.5}
PIXELS = {"size": {"height": 32, "width": 32}}
WORDS = "<pad> <s> </s> <unk> . a b c d e f g h i j k l m n o p yes no Describe this image Is Are".split()


def tokenizer(**special):
    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    usual = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=words, **usual, extra_special_tokens=special)


def template(image):
    return (
        "{% for message in messages %}<s>{% for part in message.content %}"
        f"{{{{ '{image}' if part.type == 'image' else part.text }}}} "
        "{% endfor %}{% endfor %}{% if add_generation_prompt %}<s>{% endif %}"
    )


def text_config(processor, **more):
    return TEXT | {"vocab_size": len(processor.tokenizer)} | more


def image_id(processor, token="<image>"):
    return processor.tokenizer.convert_tokens_to_ids(token)


def _querying(config, processor, text):
    qformer = SIZES | {"encoder_hidden_size": 16, "vocab_size": len(WORDS), "initializer_range": 0.5}
    parts = {"vision_config": VISION, "qformer_config": qformer, "text_config": text, "initializer_range": 0.5}
    return config(**parts, num_query_tokens=2, image_token_index=image_id(processor)), processor


def _t5(processor):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    return sizes | ENDS | {"model_type": "t5", "vocab_size": len(processor.tokenizer)}


def blip2(text=None):
    processor = hf.Blip2Processor(hf.BlipImageProcessor(**PIXELS), tokenizer(), num_query_tokens=2)
    opt = text_config(processor, model_type="opt", ffn_dim=16, word_embed_proj_dim=16, init_std=0.5)
    return _querying(hf.Blip2Config, processor, text(processor) if text else opt)


def blip2_t5():
    return blip2(_t5)


def instructblip():
    processor = hf.InstructBlipProcessor(hf.BlipImageProcessor(**PIXELS), tokenizer(), tokenizer(), num_query_tokens=2)
    return _querying(hf.InstructBlipConfig, processor, text_config(processor, model_type="llama"))


def florence2():
    images = hf.CLIPImageProcessor(**PIXELS, do_center_crop=False, image_seq_length=5)
    processor = hf.Florence2Processor(images, tokenizer(image_token="<image>"))
    layers = {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("layers", "attention_heads", "ffn_dim")}
    text = (
        layers | ENDS | {"model_type": "bart", "d_model": 16, "vocab_size": len(processor.tokenizer), "init_std": 0.5}
    )
    stage = {"depths": 1, "patch_size": 16, "patch_stride": 16, "patch_padding": 0, "patch_prenorm": False}
    stage |= {"embed_dim": 16, "num_heads": 2, "num_groups": 2}
    vision = {key: [value] for key, value in stage.items()} | {"projection_dim": 16, "initializer_range": 0.5}
    return hf.Florence2Config(text_config=text, vision_config=vision, image_token_id=image_id(processor)), processor


def _qwen(config, kind, videos, vision, **rope):
    names = {"image_token": "<|image_pad|>", "video_token": "<|video_pad|>"}
    names |= {"vision_start_token": "<|vision_start|>", "vision_end_token": "<|vision_end|>"}
    chat = template("<|vision_start|><|image_pad|><|vision_end|>")
    images = hf.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 12845056})
    processor = kind(images, tokenizer(**names), videos(), chat_template=chat)
    text = text_config(processor, rope_parameters={"rope_type": "default", "mrope_section": [2, 1, 1], **rope})
    vision |= {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 16}
    ids = {f"{name}_id": image_id(processor, token) for name, token in names.items()}
    return config(
        text_config=text, vision_config=vision | {"patch_size": 14, "initializer_range": 0.5}, **ids
    ), processor


def qwen2_5_vl():
    return _qwen(hf.Qwen2_5_VLConfig, hf.Qwen2_5_VLProcessor, hf.Qwen2VLVideoProcessor, {"fullatt_block_indexes": [0]})


def qwen3_vl():
    vision = {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    return _qwen(hf.Qwen3VLConfig, hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, vision, mrope_interleaved=True)


def internvl():
    names = {"start_image_token": "<img>", "end_image_token": "</img>", "context_image_token": "<image>"}
    images, tokens = (
        hf.GotOcr2ImageProcessor(size={"height": 448, "width": 448}),
        tokenizer(**names, video_token="<video>"),
    )
    processor = hf.InternVLProcessor(images, tokens, hf.InternVLVideoProcessor(), 1, chat_template=template("<image>"))
    parts = {"vision_config": VISION | {"image_size": 448, "patch_size": 224}, "image_seq_length": 1}
    text = text_config(processor, model_type="qwen2")
    return hf.InternVLConfig(**parts, text_config=text, image_token_id=image_id(processor)), processor


def llava_next():
    grids = {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]}
    images = hf.LlavaNextImageProcessor(size={"shortest_edge": 32}, crop_size=PIXELS["size"], **grids)
    options = {"patch_size": 16, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    processor = hf.LlavaNextProcessor(
        images, tokenizer(image_token="<image>"), chat_template=template("<image>"), **options
    )
    parts = {"vision_config": VISION | {"model_type": "clip_vision_model"}, "vision_feature_layer": -1, **grids}
    text = text_config(processor, model_type="llama")
    return hf.LlavaNextConfig(**parts, text_config=text, image_token_index=image_id(processor)), processor


def gemma3():
    names = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image>"}
    images, chat = hf.Gemma3ImageProcessor(**PIXELS), template("<start_of_image>")
    processor = hf.Gemma3Processor(images, tokenizer(**names), chat_template=chat, image_seq_length=4)
    ids = {f"{name}_index": image_id(processor, token) for name, token in names.items()}
    return hf.Gemma3Config(
        text_config=text_config(processor), vision_config=VISION, mm_tokens_per_image=4, **ids
    ), processor


def paligemma():
    processor = hf.PaliGemmaProcessor(hf.SiglipImageProcessor(**PIXELS, image_seq_length=4), tokenizer())
    parts = {"vision_config": VISION | {"model_type": "siglip_vision_model"}, "projection_dim": 16, "hidden_size": 16}
    text = text_config(processor, model_type="gemma")
    return hf.PaliGemmaConfig(**parts, text_config=text, image_token_index=image_id(processor)), processor


def smolvlm():
    edge, words = {"longest_edge": 32}, tokenizer(image_token="<image>", global_image_token="<global-img>")
    images = hf.Idefics3ImageProcessor(size=edge, max_image_size=edge)
    processor = hf.Idefics3Processor(images, words, image_seq_len=1, chat_template=template("<image>"))
    parts = {"vision_config": VISION, "text_config": text_config(processor, model_type="llama")}
    return hf.Idefics3Config(**parts, image_token_id=image_id(processor), pad_token_id=0), processor


CHATS = [smolvlm, qwen2_5_vl, qwen3_vl, internvl, llava_next, gemma3]
FAMILIES = [*CHATS, blip2, blip2_t5, instructblip, florence2, paligemma]
