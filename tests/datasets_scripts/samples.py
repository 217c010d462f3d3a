"""Small invented data in the published layouts."""

import json

from PIL import Image

ADE_NAME = "ADE_train_00000001.jpg"


def record(number, split):
    texts = {"description": f"A gull, number {number}", "caption": "Sōryū in 1938", "context": " It flies. "}
    return {
        "article_id": f"Article {number}",
        "filename": f"{number}.jpg",
        "orig_filename": f"https://images.example/{number}.jpg",
        **{key: {"raw": text, "tokens": text.split()} for key, text in texts.items()},
        "split": split,
    }


def write_concadia(folder, records=None):
    """Image number n is n + 1 pixels wide."""
    if records is None:
        records = [record(number, split) for number, split in enumerate(("train", "val", "train", "test"))]
    (folder / "resized").mkdir(parents=True)
    (folder / "wiki_split.json").write_text(json.dumps({"images": records}, indent=4))
    for number in range(5):
        Image.new("RGB", (number + 1, 3)).save(folder / "resized" / f"{number}.jpg")
    return folder


def write_tell_me_more(folder):
    """Two rows. Only the first has an image, an annotation and captions."""
    (folder / "ADE" / "bedroom").mkdir(parents=True)
    (folder / "sequences.csv").write_text(
        "image_id\timage_path\timage_cat\td1\td2\td3\td4\td5\n"
        f"1\tb/{ADE_NAME}\tbedroom\ta\tb\tc\td\te\n2\tk/y.jpg\tkitchen\tf\tg\th\ti\tj\n"
    )
    (folder / "splits.json").write_text('{"1": "val", "2": "val"}')
    (folder / "captions.csv").write_text("\tcaption_id\timage_id\tcaption\n0\t0\t1\tA bed.\n1\t1\t1\tNA\n")
    image = folder / "ADE" / "bedroom" / ADE_NAME
    Image.new("RGB", (4, 3)).save(image)
    bed = {"name": "bed", "raw_name": "bed", "parts": {"part_level": 0}, "polygon": {"x": [0, 2, 1], "y": [0, 0, 3]}}
    annotation = {"filename": ADE_NAME, "imsize": [3, 4, 3], "object": [bed]}
    image.with_suffix(".json").write_text(json.dumps({"annotation": annotation}))
    return folder
