import pytest


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """Makes a folder with a small CLIP or SigLIP of random weights, which reads 64 tokens: about as many letters."""
    from tests.stored.inputs import write_clip

    def make(kind="CLIP"):
        write_clip(folder := tmp_path_factory.mktemp(kind), kind)
        return folder

    return make
