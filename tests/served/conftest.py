import pytest
from PIL import Image

from tests.chat_server import ChatServer


@pytest.fixture
def server(monkeypatch):
    for name in ("OPENAI_API_KEY", "TELLMORE_JUDGE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    with ChatServer() as running:
        yield running


@pytest.fixture
def photos(tmp_path):
    """Four images, which their widths tell apart."""
    (folder := tmp_path / "photos").mkdir()
    for width in range(40, 44):
        Image.new("RGB", (width, 30), "red").save(folder / f"{width}.png")
    return folder
