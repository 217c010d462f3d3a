"""Names that are either a folder or a repository on the Hub."""

from tellmore.storage import user_path


def name_to_load(name: str) -> str:
    """With `~` as the home folder. Any other name stays as it is, since `Path` would respell one on the Hub."""
    return str(user_path(name)) if name.startswith("~") else name
