"""What the steps of `make.py` start from: synthetic data, and tiny random stand-ins for pretrained models."""

import json
import string
from pathlib import Path

import timm
import torch
import transformers
from PIL import Image
from timm.models._hub import save_for_hf

COLOURS, THINGS = ["red", "green", "blue"], ["couch", "chair", "bed", "sink"]
CONTEXT = "This synthetic paragraph follows the picture, and it has enough words " + "to count as a context " * 3
SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


def write_models():
    torch.manual_seed(0)
    narrow = {"channels": [4, 4, 4, 8], "stem_width": 4, "num_classes": 0}
    save_for_hf(timm.create_model("test_resnet", **narrow), "models/backbone", None, narrow, safe_serialization=True)

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "the", "room", "in", ".", *COLOURS, *THINGS]
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    tokenizer.save_pretrained("models/bert")
    bert = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=128, initializer_range=0.5, **SIZES)
    transformers.BertModel(bert).save_pretrained("models/bert")

    patches = {"image_size": [32, 32], "num_detection_tokens": 4, "initializer_range": 0.5}
    yolos = transformers.YolosConfig(id2label=dict(enumerate(THINGS)), **SIZES, **patches)
    transformers.YolosForObjectDetection(yolos).save_pretrained("models/detector")
    transformers.YolosImageProcessor().save_pretrained("models/detector")

    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    template = "{% for m in messages %}{% for c in m.content %}{{ c.text or '<image>' }} {% endfor %}{% endfor %}"
    images = transformers.CLIPImageProcessor(size=32, crop_size=32)
    processor = transformers.LlavaProcessor(images, tokenizer, 16, "full", template, num_additional_image_tokens=1)
    processor.save_pretrained("models/chat")
    llava = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(image_size=32, patch_size=16, **SIZES),
        text_config=transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, eos_token_id=3, **SIZES),
        image_token_index=len(words),
        vision_feature_select_strategy="full",
    )
    transformers.LlavaForConditionalGeneration(llava).save_pretrained("models/chat")


def write_data():
    """Examples without splits, so that a run draws and stores them, and pages that show the same pictures."""
    Path("site").mkdir()
    rows = []
    for number in range(24):
        colour, thing = COLOURS[number % 3], THINGS[number % 4]
        picture = Image.new("RGB", (32, 32), colour)
        picture.paste((10 * number,) * 3, (number, 4, number + 8, 28))
        picture.save(f"site/{number}.png")
        text, caption = f"a {colour} {thing} in a room.", f"the {thing} of room {number}"
        rows.append({"id": str(number), "image": f"site/{number}.png", "context": caption, "references": [text]})
        figure = f'<figure><img src="{number}.png" alt="{text}"><figcaption>{caption}</figcaption></figure>'
        Path(f"site/{number}.html").write_text(f"<title>Room {number}</title>{figure}<p>{CONTEXT}</p>")
    Path("examples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("poor.html").write_text('<img src="site/0.png"><p>A page without alt text.</p>')


def write_transformers_backbone():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.5}
    transformers.Dinov2Model(transformers.Dinov2Config(image_size=32, patch_size=8, **sizes)).save_pretrained(
        "models/dino"
    )
    transformers.BitImageProcessor().save_pretrained("models/dino")


def published_weights(words):
    """In the layout of the published relation transformer: width 8, two heads, and one layer in each stack."""
    torch.manual_seed(0)
    linear = {"att_embed.0": (8, 6), "model.generator.proj": (words, 8)}
    norms = []
    for stack, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "src_attn"])):
        layer = f"model.{stack}.layers.0"
        linear |= {f"{layer}.{name}.linears.{index}": (8, 8) for name in attentions for index in range(4)}
        linear |= {f"{layer}.feed_forward.w_{index}": (8, 8) for index in (1, 2)}
        norms += [f"model.{stack}.norm", *(f"{layer}.sublayer.{index}.norm" for index in range(len(attentions) + 1))]
    linear |= {f"model.encoder.layers.0.self_attn.WGs.{head}": (1, 64) for head in range(2)}
    shapes = {"model.tgt_embed.0.lut.weight": (words, 8)}
    shapes |= {f"{name}.{part}": (8,) for name in norms for part in ("a_2", "b_2")}
    shapes |= {f"{name}.weight": shape for name, shape in linear.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in linear.items()}
    return {name: torch.randn(shape) for name, shape in shapes.items()}


def write_phrase_detector(folder):
    torch.manual_seed(0)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={word: index for index, word in enumerate(words)}, merges=[])
    transformers.OwlViTProcessor(transformers.OwlViTImageProcessor(size=32), tokenizer).save_pretrained(folder)
    text = SIZES | {"vocab_size": len(words), "bos_token_id": 52, "eos_token_id": 53}
    config = transformers.OwlViTConfig(
        text_config=text, vision_config=SIZES | {"image_size": 32, "patch_size": 8}, projection_dim=8
    )
    model = transformers.OwlViTForObjectDetection(config)
    for weight in (*model.class_head.parameters(), *model.box_head.parameters()):
        torch.nn.init.normal_(weight, std=0.1)
    model.save_pretrained(folder)


def write_judge(folder):
    """`models/chat` with the words that a judge needs."""
    torch.manual_seed(0)
    processor = transformers.AutoProcessor.from_pretrained("models/chat")
    processor.tokenizer.add_tokens("yes no is there are they dog ?".split())
    processor.save_pretrained(folder)
    model = transformers.AutoModelForImageTextToText.from_pretrained("models/chat")
    model.resize_token_embeddings(len(processor.tokenizer), mean_resizing=False)
    model.save_pretrained(folder)


def write_clip(folder, kind="CLIP"):
    letters = [*string.ascii_lowercase, "."]
    pieces = ["<|startoftext|>", "<pad>", "<unk>", "<|endoftext|>", *letters, *(f"{x}</w>" for x in letters)]
    tokenizer = transformers.CLIPTokenizer(
        vocab={piece: number for number, piece in enumerate(pieces)}, merges=[], unk_token="<unk>"
    )
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    ids = {"bos_token_id": 0, "pad_token_id": 3, "eos_token_id": 3}
    config = getattr(transformers, f"{kind}Config")(
        text_config={**size, **ids, "vocab_size": len(pieces), "max_position_embeddings": 64},
        vision_config={**size, "image_size": 16, "patch_size": 8},
    )
    square = {"height": 16, "width": 16}
    images = getattr(transformers, f"{kind}ImageProcessor")(size=square, crop_size=square)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    for weights in model.vision_model.parameters():  # at their usual scale, all images look alike
        if weights.ndim > 1:
            torch.nn.init.normal_(weights)
    model.save_pretrained(folder)
    getattr(transformers, f"{kind}Processor")(image_processor=images, tokenizer=tokenizer).save_pretrained(folder)
