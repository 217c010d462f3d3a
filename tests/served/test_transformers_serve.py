"""A real server with real weights, on loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from transformers import AutoModelForImageTextToText, AutoProcessor

from tellmore.backends import Endpoint
from tellmore.decoding import DEFAULT_MODEL
from tellmore.records import read_predictions
from tellmore.study import Decoding, generate


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """SmolVLM with one tile an image, as it runs locally on a CPU."""
    folder = tmp_path_factory.mktemp("served") / "smolvlm"
    AutoProcessor.from_pretrained(DEFAULT_MODEL, do_image_splitting=False).save_pretrained(folder)
    AutoModelForImageTextToText.from_pretrained(DEFAULT_MODEL).save_pretrained(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32", "--device", "cpu"]
    command, log = [Path(sys.executable).with_name("transformers"), "serve", folder, *options], folder.parent / "log"
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, log.read_text()
                try:
                    httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                except httpx2.TransportError:
                    time.sleep(0.5)
            yield str(folder), Endpoint(f"http://127.0.0.1:{port}", concurrency=1, timeout=300)
        finally:
            process.terminate()


def test_greedy_texts_equal_the_local_ones_and_sampling_really_samples(served, rooms, tmp_path):
    def texts(decoders, **where):
        decoding = Decoding(decoders=decoders, sentences=0, max_new_tokens=16, precision=where.pop("precision", "auto"))
        rows = read_predictions(generate(rooms, tmp_path / str(len(decoders)), limit=1, decoding=decoding, **where))
        return {name: [row.text.string for row in rows if row.system == name] for name in decoders}

    remote = texts(["g", "st150+s50"], model=served[0], endpoint=served[1])
    assert remote["g"] == texts(["g"], model=DEFAULT_MODEL, precision="fp32", device="cpu")["g"]
    assert all(remote["g"])
    assert not set(remote["st150+s50"]) & set(remote["g"])
