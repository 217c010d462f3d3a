import json

import pytest

from tellmore import InputError
from tellmore.decoding import load_model


def test_a_command_writes_much_the_same_in_int8(cli, trained, rooms, tmp_path):
    options = ["--data", rooms, "--model", trained.checkpoint, "--decoders", "g,b2", "--limit", "4", "--device", "cpu"]
    texts = {}
    for precision in ("fp32", "int8"):
        assert cli("generate", *options, "--precision", precision, "--out", tmp_path / precision).returncode == 0
        rows = (tmp_path / precision / "predictions.jsonl").read_text().splitlines()
        texts[precision] = [json.loads(row)["text"] for row in rows]
    assert len(texts["int8"]) == 8
    assert sum(one[:20] == other[:20] for one, other in zip(*texts.values(), strict=True)) >= 6


@pytest.mark.parametrize(("asked", "real"), [("int8", "int8"), ("bf16", "bf16"), ("auto", "fp32")])
def test_the_record_has_the_real_precision(trained, asked, real, monkeypatch):
    monkeypatch.setattr("modeling_relation_transformer.packed_weights.has_bf16", lambda _: False)
    loaded = load_model(trained.checkpoint, precision=asked, device="cpu")
    assert loaded.record["precision"] == loaded.writer.model.inference_precision == real


def test_int8_is_refused_where_it_cannot_be_had(trained):
    with pytest.raises(InputError, match="add --device cpu"):
        load_model(trained.checkpoint, precision="int8", device="meta")
