import string

import pytest


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """Makes a folder with a small CLIP or SigLIP of random weights, which reads 64 tokens: about as many letters."""
    import torch
    import transformers

    def make(kind="CLIP"):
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
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(config)
        for weights in model.vision_model.parameters():  # at their usual scale, all images look alike
            if weights.ndim > 1:
                torch.nn.init.normal_(weights)
        model.save_pretrained(folder)
        getattr(transformers, f"{kind}Processor")(image_processor=images, tokenizer=tokenizer).save_pretrained(folder)
        return folder

    return make
