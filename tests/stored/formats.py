"""Which formats the files in a folder have."""

import json
import re

_NUMBER = re.compile(rb'"(?:checkpoint_)?format": ?(\d+)')
_TEXT = ("", ".json", ".jsonl", ".version")


def formats(paths):
    """Each kind of file with its format number. A cache is known by its kind, and any other file by its name."""
    found = set()
    for path in filter(lambda path: path.is_file(), paths):
        if path.suffix == ".sqlite":
            kind = path.name if path.name == "decisions.sqlite" else "ratings database"
            found.add((kind, int.from_bytes(path.read_bytes()[60:64])))  # its user_version
        elif path.suffix in _TEXT and (number := _NUMBER.search(content := path.read_bytes())):
            kind = json.loads(content).get("kind") if path.name == "settings.json" else None
            found.add((f"cache of {kind}" if kind else path.name, int(number[1])))
    return found
