"""A Hub to which no connection can be made."""

import socket
from contextlib import contextmanager

import datasets

from tellmore.runtime import offline


@contextmanager
def unreachable(monkeypatch):
    """The Hub's address becomes a socket of our own that does not listen yet."""
    with socket.socket() as own, monkeypatch.context() as patch:
        own.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{own.getsockname()[1]}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        patch.setattr("huggingface_hub.constants.ENDPOINT", address)
        patch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        patch.setattr(datasets.config, "HF_ENDPOINT", address)
        patch.setattr(offline, "_asked", {})
        yield own
