"""Import hooks for a command's own process. Neither finds a module itself."""

import logging
import traceback


class SlowImports:
    """Tells the user which large library is starting."""

    def __init__(self) -> None:
        # Keyed by a submodule, since libraries look up each other's top-level names without importing them.
        self.unannounced = {
            "torch._C": "PyTorch",
            "transformers.utils": "transformers",
            "spacy.errors": "spaCy",
            "sentence_transformers.util": "sentence-transformers",
        }

    def find_spec(self, name: str, path: object = None, target: object = None, /) -> None:
        if library := self.unannounced.pop(name, None):
            logging.getLogger(__name__).info("Starting %s", library)


class SpacyWithoutTorch:
    """spaCy imports PyTorch wherever it is installed, for pipelines that tellmore does not use. This hides it there."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None, /) -> None:
        if name == "torch" and any(
            frame.f_globals.get("__name__") == "thinc.compat" for frame, _ in traceback.walk_stack(None)
        ):
            raise ModuleNotFoundError(name)
