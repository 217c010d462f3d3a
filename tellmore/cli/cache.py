from typing import Annotated

import typer

from tellmore.runtime import cache_folders
from tellmore.runtime.storage import cache_root


def cache(
    kinds: Annotated[list[str] | None, typer.Argument(metavar="[KIND]...", help="Only these, as listed.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove them. Those marked * go only if named.")] = False,
) -> None:
    """Show what the cache holds, or clear it."""
    held = (cache_folders.clear if clear else cache_folders.holdings)(kinds or ())
    for holding in held:
        kind = holding.kind + "*" * (holding.kind in cache_folders.KEPT_UNLESS_NAMED)
        print(f"{kind:20} {holding.size / 1e6:10,.1f} MB {holding.files:9,} files  {cache_folders.KINDS[holding.kind]}")
    total = sum(holding.size for holding in held) / 1e6
    print(f"{total:,.1f} MB {'removed from' if clear else 'in'} {cache_root()}")
    if not clear:
        print("--clear keeps the kinds marked *, unless they are named. For the Hub's models, see `hf cache`.")
