"""The word-level tokenizer of the models that are trained from scratch."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

PAD, START, END = "<pad>", "<s>", "</s>"
UNKNOWN = "UNK"  # an ordinary word, so that decoding shows it and no text looks better than it is
_WORD_OR_MARK = Regex(r"\w+(?:[-'’]\w+|(?<=\d)[.,]\d+)*|[^\w\s]")


def word_tokenizer(vocabulary: Sequence[str], *, pad: str, start: str, end: str) -> PreTrainedTokenizerFast:
    """A lower-casing tokenizer whose ids are the places in `vocabulary`."""
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(vocabulary)}, unk_token=UNKNOWN))
    backend.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    backend.pre_tokenizer = pre_tokenizers.Split(_WORD_OR_MARK, behavior="removed", invert=True)
    backend.decoder = decoders.WordPiece(cleanup=True)  # joins with spaces, but none before a stop or a comma
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token=pad, bos_token=start, eos_token=end, split_special_tokens=True
    )


def train_word_tokenizer(texts: Iterable[str], min_count: int = 1) -> PreTrainedTokenizerFast:
    """A tokenizer for the words that occur at least `min_count` times, the most frequent first."""
    reserved = [PAD, START, END, UNKNOWN]
    backend = word_tokenizer(reserved, pad=PAD, start=START, end=END).backend_tokenizer
    pieces = (backend.pre_tokenizer.pre_tokenize_str(backend.normalizer.normalize_str(text)) for text in texts)
    counts = Counter(word for text in pieces for word, _ in text)
    words = sorted((word for word in counts if counts[word] >= min_count), key=lambda word: (-counts[word], word))
    return word_tokenizer(reserved + words, pad=PAD, start=START, end=END)
