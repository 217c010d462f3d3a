"""Concadia's H1 and H2, found by the names of a table's systems and criteria."""

import re
from collections.abc import Iterable, Sequence

from tellmore.ratings.design import Hypothesis

_DESCRIPTION, _CAPTION = re.compile(r"descr(iptions?)?", re.I), re.compile(r"capt(ions?)?", re.I)
_IMAGINE, _LEARN = re.compile(r"imagin|replace|reconstruct|useful", re.I), re.compile(r"learn|beyond", re.I)


def concadia_hypotheses(systems: Iterable[str], criteria: Sequence[str]) -> list[Hypothesis]:
    """Both, for each pair of systems that differ only as `generated_description` and `generated_caption` do."""
    systems = list(systems)
    descriptions, captions = (
        {word.sub("", name): name for name in systems if word.search(name)} for word in (_DESCRIPTION, _CAPTION)
    )
    imagine, learn = (next((name for name in criteria if word.search(name)), None) for word in (_IMAGINE, _LEARN))
    found = []
    for rest in sorted(descriptions.keys() & captions.keys(), key=lambda one: (len(one), one)):
        description, caption, source = descriptions[rest], captions[rest], rest.strip("_- ")
        for name, criterion, higher, lower in (
            ("H1", imagine, description, caption),
            ("H2", learn, caption, description),
        ):
            if criterion:
                label = f"{name}, {source}" if source else name
                found.append(Hypothesis(name=label, criterion=criterion, higher=higher, lower=lower))
    return found
