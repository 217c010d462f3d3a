import datasets
import pytest

from tests.hub.loopback import closed_port


@pytest.fixture(autouse=True)
def _apart_from_the_user_and_the_internet(monkeypatch, tmp_path, not_offline):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "arrow")
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    with closed_port() as url:
        monkeypatch.setenv("TELLMORE_DATA_MIRROR", url)
        yield
