"""The ways in which an alt text says nothing about its image."""

import re
import unicodedata
from collections.abc import Iterable

from rapidfuzz import fuzz

from tellmore.pages.addresses import file_name

_FILLERS = frozenset(
    """a an the of this is my your here goes add enter insert no not available n alt alternative alternate text tag
    description caption title image images img picture pic photo photograph graphic figure fig illustration thumbnail
    thumb screenshot screen shot banner icon logo chart graph diagram spacer blank empty placeholder default untitled
    unnamed featured file temp test todo tbd fixme none null undefined na lorem ipsum
    bild foto abbildung imagen imagem immagine afbeelding изображение фото 图片 圖片 画像 写真 이미지 사진""".split()
)
_SUFFIX = re.compile(r"(?<=\S)\.(jpe?g|jfif|png|gif|svg|webp|avif|heic|bmp|tiff?|ico)$", re.IGNORECASE)
_MACHINE_NAME = re.compile(
    r"(img|dsc[fn]?|pxl|dji|gopr|imgp|mvimg|p(?=\d{7}))[ _-]?\d{3}[\w -]{0,20}(?<![a-z]{3})"
    r"|(screen[ _-]?(shot|cast|recording|capture)( from)?|cleanshot|kapture|pasted image|whatsapp image|chatgpt image"
    r"|bildschirmfoto|capture d.écran|captura de (pantalla|tela)|schermata|schermafbeelding|スクリーンショット)"
    r"[\s_-](?=[-\d_.:\s]*\d{4})[-\d_.:\s]++((at|um|à|a las|às|alle|om)[\s_-][-\d_.:\s]++)?([ap]m)?(@\dx)?"
    r"|(shutterstock|istock|adobestock|gettyimages)[ _-]\d+\S*"
    r"|(?=.*\d)[0-9a-f-]{16,}|https?://\S+",
    re.IGNORECASE,
)
_POINTER = re.compile(
    r"\b(see|refer|refers|per|same as|as in|(described|explained|given|stated) (in|by))( to)?( the)?"
    r"( \w+)? (caption|(adjacent|accompanying) text)\b"
    r"|^(see|refer to)( the)? (text|legend|description|article|above|below)( above| below)?$"
    r"|^(as )?caption(ed)?( below| above| follows)?$"
)
_NUMBERING = re.compile(r"^((fig|figure|plate) \d+( \d+)? )?((an? )?(photo|photograph|image|picture) of )?")
_BUTTON = re.compile(r"(add|enter|insert)( (file|image|photo|picture|chart|tag))?")
_SLUG = re.compile(r"[a-z0-9]+(-[a-z0-9]+){4,}")
_NEARLY_THE_SAME = 92
_LONG_QUOTATION = 5  # words


def words_of(text: str) -> str:
    """Without case or punctuation. Marks and symbols stay, so Hindi keeps its vowels and an emoji counts."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    kept = (c if (kind := unicodedata.category(c))[0] in "LMN" or kind == "So" else " " for c in folded)
    return " ".join("".join(kept).split())


def is_filler(alt: str) -> bool:
    """`image`, `Photo 3`, `enter image description here`, or punctuation alone."""
    words = words_of(alt)
    if _BUTTON.fullmatch(words):  # it says what a button does
        return False
    return all(word.rstrip("0123456789") in _FILLERS or word.isdigit() for word in words.split())


def points_to_caption(alt: str) -> bool:
    return bool(_POINTER.search(words_of(alt)))


def is_file_name(alt: str, addresses: Iterable[str]) -> bool:
    """The image's own name with or without its suffix, or what looks like the name of any image file."""
    alt = re.sub(r"^(File|Image):\s*", "", alt.strip())
    stem, words = _SUFFIX.sub("", alt), words_of(_SUFFIX.sub("", alt))
    if _MACHINE_NAME.fullmatch(stem) or (stem != alt and len(alt.split()) <= 5):
        return True
    names = [name for name in map(file_name, addresses) if not name.isalpha()]  # `/users/ada` ends in a word
    own = {re.sub(r"(-\d+x\d+|@\dx)?(\.\w{3,4}){1,4}$", "", name) for name in names} - {""}
    if stem == alt and (" " not in words or alt.casefold().endswith(" logo")):
        return alt in own  # `GitHub` on github.svg and `Acme logo` on acme-logo.png are what a person would write
    if stem == alt and " " in alt:  # a long slug was made from the description, not the description from it
        own = {name for name in own if not _SLUG.fullmatch(name)}
    return words in map(words_of, own)


def repeats_caption(alt: str, caption: str) -> bool:
    """The same but for case, punctuation, a figure number or a few letters, or a copy of much of the caption."""
    said, shown = (_NUMBERING.sub("", words_of(text)) for text in (alt, caption))
    if not said or not shown:
        return False
    is_part = f" {said} " in f" {shown} " and (2 * len(said) >= len(shown) or len(said.split()) >= _LONG_QUOTATION)
    return is_part or fuzz.ratio(said, shown) >= _NEARLY_THE_SAME
