"""The table of linkers. It imports none of them, so that the command line can read it at once."""

from dataclasses import dataclass

from tellmore.runtime.errors import InputError


@dataclass(frozen=True)
class LinkerEntry:
    """One linker.

    Args:
        factory: `module:name` of a callable that takes a `SentenceEncoder` and returns the `Linker`. One
            that needs no objects is also given the user's `detector`, if there is one.
        summary: How it links, for the command line's help.
        needs: `objects` if it chooses among given or detected objects, and `image` if it looks at the image.
    """

    factory: str
    summary: str
    needs: tuple[str, ...]


LINKERS = {
    "kinds": LinkerEntry("tellmore.grounding.kind_linker:KindLinker", "by the head noun's kind", ("objects",)),
    "paper": LinkerEntry("tellmore.grounding.paper_linker:PaperLinker", "by embedding similarity", ("objects",)),
    "open": LinkerEntry(
        "tellmore.grounding.open_linker:OpenLinker", "by searching the image for each phrase", ("image",)
    ),
}
DEFAULT_LINKER = "kinds"


def linker_entry(name: str) -> LinkerEntry:
    if name not in LINKERS:
        raise InputError(f"unknown linker {name!r}: choose {', '.join(LINKERS)}")
    return LINKERS[name]
