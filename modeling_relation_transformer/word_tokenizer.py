"""The tokenizers of the models that are trained from scratch."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

PAD, START, END = "<pad>", "<s>", "</s>"
UNKNOWN = "UNK"  # an ordinary word, so that decoding shows it and no text looks better than it is
_WORD_OR_MARK = Regex(r"\w+(?:[-'’]\w+|(?<=\d)[.,]\d+)*|[^\w\s]")


def word_tokenizer(
    vocabulary: Sequence[str], *, pad: str, start: str, end: str, lower_case: bool = True
) -> PreTrainedTokenizerFast:
    """A tokenizer whose ids are the places in `vocabulary`."""
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(vocabulary)}, unk_token=UNKNOWN))
    backend.normalizer = normalizers.Sequence([normalizers.NFC(), *[normalizers.Lowercase()] * lower_case])
    backend.pre_tokenizer = pre_tokenizers.Split(_WORD_OR_MARK, behavior="removed", invert=True)
    backend.decoder = decoders.WordPiece(cleanup=True)  # joins with spaces, but none before a stop or a comma
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token=pad, bos_token=start, eos_token=end, split_special_tokens=True
    )


def train_word_tokenizer(
    texts: Iterable[str], min_count: int = 1, max_words: int | None = None, lower_case: bool = True
) -> PreTrainedTokenizerFast:
    """A tokenizer for the words that occur at least `min_count` times, the most frequent first."""
    reserved = [PAD, START, END, UNKNOWN]
    backend = word_tokenizer(reserved, pad=PAD, start=START, end=END, lower_case=lower_case).backend_tokenizer
    pieces = (backend.pre_tokenizer.pre_tokenize_str(backend.normalizer.normalize_str(text)) for text in texts)
    counts = Counter(word for text in pieces for word, _ in text if word != UNKNOWN)
    words = sorted((word for word in counts if counts[word] >= min_count), key=lambda word: (-counts[word], word))
    return word_tokenizer(reserved + words[:max_words], pad=PAD, start=START, end=END, lower_case=lower_case)


def train_piece_tokenizer(
    texts: Iterable[str], min_count: int = 1, max_words: int = 60_000, lower_case: bool = False
) -> PreTrainedTokenizerFast:
    """A tokenizer that can spell anything: frequent words whole, and others in pieces, down to single bytes."""
    backend, spaces = Tokenizer(models.BPE()), [normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()]
    backend.normalizer = normalizers.Sequence([normalizers.NFC(), *spaces, *[normalizers.Lowercase()] * lower_case])
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    backend.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Replace(Regex(r"\A "), "")])
    special, letters = [PAD, START, END], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=len(special) + len(letters) + max_words,
        min_frequency=min_count,
        special_tokens=special,
        initial_alphabet=letters,
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token=PAD, bos_token=START, eos_token=END, split_special_tokens=True
    )
