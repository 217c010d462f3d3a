"""The Hub's identifiers of licences. It refuses a card with any other."""

import logging
import re
from difflib import get_close_matches

from tellmore.runtime.errors import InputError

_log = logging.getLogger(__name__)
_LIST = "https://huggingface.co/docs/hub/repositories-licenses"
_IDENTIFIER = re.compile(r"[a-z0-9][a-z0-9.+-]*")
_USUAL = """mit apache-2.0 bsd bsd-2-clause bsd-3-clause isc mpl-2.0 gpl gpl-2.0 gpl-3.0 lgpl lgpl-2.1 lgpl-3.0 agpl-3.0
    gfdl cc cc0-1.0 cc-by-2.0 cc-by-3.0 cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
    cc-by-nd-4.0 cc-by-nc-nd-4.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 odbl odc-by pddl cdla-permissive-2.0 cdla-sharing-1.0
    openrail openrail++ unlicense unknown other""".split()


def check_license(name: str) -> None:
    """The Hub's list grows, so a name that has the form of an identifier only costs a warning."""
    if name in _USUAL:
        return
    spelled = "-".join(re.sub(r"\b(the|licen[cs]e|version)\b|,", " ", name.lower()).split())
    advice = "".join(f"Did you mean {close}? " for close in get_close_matches(spelled, _USUAL, 1))
    if not _IDENTIFIER.fullmatch(name):
        raise InputError(
            f"--license takes the Hub's identifier, such as apache-2.0 or other, and not {name!r}. {advice}"
            f"They are listed at {_LIST}"
        )
    _log.warning("the Hub refuses the licence %r unless it is listed at %s. %s", name, _LIST, advice.strip())
