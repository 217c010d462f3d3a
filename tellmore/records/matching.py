"""Which entry of a file of objects or regions is about which example."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tellmore.records.files.image_files import is_image_name, path_parts, stem_aliases
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError, some_of

_Aliases = Mapping[str, Sequence[object]]


def match_entries(examples: Sequence[Example], entries: Mapping[str, str | None], source: object) -> dict[str, str]:
    """For each example that has one, the key of its entry. `entries` maps each key to its image's name, if known.

    File names count first. Then come ids, and names without their suffix or COCO's prefix, whichever match more. A way
    that ever disagrees with an earlier one is not used, so row numbers are not taken for COCO's image ids.
    """
    names = {key: name or key for key, name in entries.items()}
    images = {str(example.image): str(example.image) for example in examples if example.image}
    ids = {example.id: example.id for example in examples}

    def through_images(found: Mapping[str, str]) -> dict[str, str]:
        return {example.id: found[str(example.image)] for example in examples if str(example.image) in found}

    ways = [
        {identity: identity for identity in ids if identity in entries},
        through_images(_match(_stems(images), _stems(names))),
        _match(_stems(ids), _stems(names)),
    ]
    matched = through_images(_match(_tails(images), _tails(names)))
    for way in sorted(ways, key=len, reverse=True):
        taken = set(matched.values())
        if all(matched[identity] == key if identity in matched else key not in taken for identity, key in way.items()):
            matched = way | matched
    if not matched:
        raise InputError(
            f"{source}: nothing in it matches an example's id or image name. It has {some_of(entries, 3)}; "
            f"the examples are {some_of(ids, 3)}"
        )
    return {example.id: matched[example.id] for example in examples if example.id in matched}


def _tails(names: Mapping[str, str]) -> _Aliases:
    """`a/b.jpg`, then `b.jpg`."""
    split = {key: path_parts(name) for key, name in names.items() if is_image_name(name.partition("?")[0])}
    return {key: [parts[start:] for start in range(len(parts))] for key, parts in split.items()}


def _stems(names: Mapping[str, str]) -> _Aliases:
    return {key: stem_aliases(name) for key, name in names.items()}


def _match(ours: _Aliases, theirs: _Aliases) -> dict[str, str]:
    """By the first alias that names exactly one thing on each side."""
    own, other = _unique(ours.items()), _unique(theirs.items())
    found = {
        key: [other[alias] for alias in aliases if alias in own and alias in other] for key, aliases in ours.items()
    }
    return {key: keys[0] for key, keys in found.items() if keys}


def _unique(named: Iterable[tuple[str, Sequence[object]]]) -> dict[object, str]:
    holders = defaultdict(set)
    for key, aliases in named:
        for alias in aliases:
            holders[alias].add(key)
    return {alias: keys.pop() for alias, keys in holders.items() if len(keys) == 1}
