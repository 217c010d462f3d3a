"""One commit to the Hub: either all of a folder arrives, or the repository stays as it was."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError

from .cards import Card

_log = logging.getLogger("tellmore.hub")
README = "README.md"


@dataclass(frozen=True)
class Staged:
    """Files that are ready to go up.

    Args:
        outdates: Patterns of files from an earlier upload that would be loaded in place of these, or with them.
        readme: The README that the card goes into, in place of the repository's own.
    """

    folder: Path
    card: Card
    repo_type: str = "model"
    outdates: Sequence[str] = ()
    readme: str | None = None

    def write_card(self, repo_id: str, remote_readme: str = "") -> None:
        text = self.card.render(repo_id, remote_readme if self.readme is None else self.readme)
        (self.folder / README).write_text(text, encoding="utf-8", newline="\n")

    def files(self) -> list[str]:
        return sorted(path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*") if path.is_file())


def upload(
    staged: Staged,
    repo_id: str,
    *,
    commit_message: str,
    commit_description: str | None = None,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
) -> CommitInfo:
    """Creates the repository and the branch if need be, and commits the files with their card."""
    api, kind = HfApi(token=token, library_name="tellmore"), staged.repo_type
    repo_id, remote = open_repo(api, repo_id, kind, private, revision, create_pr)
    staged.write_card(repo_id, _readme(api, repo_id, kind, revision) if README in remote else "")
    files = staged.files()
    stale = sorted(name for name in remote - {*files} if any(fnmatchcase(name, outdate) for outdate in staged.outdates))
    commit = api.create_commit(
        repo_id,
        [*map(CommitOperationDelete, stale), *(CommitOperationAdd(name, staged.folder / name) for name in files)],
        repo_type=kind,
        revision=revision,
        create_pr=create_pr,
        commit_message=commit_message,
        commit_description=commit_description,
    )
    if replaced := remote.intersection(files) - {README}:
        _log.info("%s had %d of these files already. Its history keeps their earlier versions", repo_id, len(replaced))
    if stale:
        _log.warning("removed from %s as outdated, and kept in its history: %s", repo_id, ", ".join(stale))
    return commit


def open_repo(
    api: HfApi,
    repo_id: str,
    kind: str = "model",
    private: bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
) -> tuple[str, set[str]]:
    """Creates the repository and the branch if need be, and returns its full name and its files."""
    sdk = "static" if kind == "space" else None
    repo_id = api.create_repo(repo_id, repo_type=kind, private=private, space_sdk=sdk, exist_ok=True).repo_id
    _create_branch(api, repo_id, kind, revision, create_pr)
    info = api.repo_info(repo_id, repo_type=kind, revision=revision)
    if private and info.private is False:
        raise ValueError(f"{repo_id} exists and is public. Make it private in its settings, or choose another name")
    return repo_id, {file.rfilename for file in getattr(info, "siblings", None) or ()}


def _create_branch(api: HfApi, repo_id: str, kind: str, revision: str | None, create_pr: bool) -> None:
    if revision not in (None, "main") and not str(revision).startswith("refs/pr"):
        try:
            api.create_branch(repo_id, branch=str(revision), repo_type=kind, exist_ok=True)
        except HfHubHTTPError as error:
            if not (create_pr and error.response.status_code == 403):  # a pull request needs no right to write
                raise


def _readme(api: HfApi, repo_id: str, kind: str, revision: str | None) -> str:
    with TemporaryDirectory() as cache:
        path = api.hf_hub_download(repo_id, README, repo_type=kind, revision=revision, cache_dir=cache)
        return Path(path).read_text(encoding="utf-8")
