"""Finding out what is to be published, and sending it to the Hub or to a folder."""

import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from huggingface_hub import HfApi, constants
from huggingface_hub.errors import HFValidationError, LocalTokenNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, validate_repo_id

from modeling_relation_transformer.cards import Card
from modeling_relation_transformer.uploading import Staged, open_repo, upload
from tellmore.hub.checkpoints import checkpoint_folder, stage_checkpoint
from tellmore.hub.data_sets import stage_dataset
from tellmore.hub.metrics import metric_script, stage_metric
from tellmore.hub.sources import check_known
from tellmore.records.data import Data, DataLike
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import cache_root, digest, new_folder, only_writer, user_path

_log = logging.getLogger(__name__)
_LOG_IN = "Run `hf auth login` with a token that may write there, or set HF_TOKEN"
_LICENSE_LIST = "https://huggingface.co/docs/hub/repositories-licenses"
_IDENTIFIER = re.compile(r"[a-z0-9][a-z0-9.+-]*")
_USUAL = """mit apache-2.0 bsd bsd-2-clause bsd-3-clause isc mpl-2.0 gpl gpl-2.0 gpl-3.0 lgpl lgpl-2.1 lgpl-3.0 agpl-3.0
    gfdl cc cc0-1.0 cc-by-2.0 cc-by-3.0 cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
    cc-by-nd-4.0 cc-by-nc-nd-4.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 odbl odc-by pddl cdla-permissive-2.0 cdla-sharing-1.0
    openrail openrail++ unlicense unknown other""".split()


@dataclass(frozen=True)
class Published:
    """The result of `publish`.

    `kind` is checkpoint, data set or metric. `location` is the repository's address, or the dry run's folder.
    """

    kind: str
    location: str
    files: tuple[str, ...]


def publish(
    source: DataLike,
    repo: str,
    *,
    dry_run: str | Path | None = None,
    private: bool = False,
    license: str | None = None,
    data_dir: str | Path | None = None,
    images: bool | None = None,
    results: str | Path | None = None,
    token: str | None = None,
) -> Published:
    """Uploads a checkpoint, a data set or a metric to the repository `repo`, in one commit and with its card.

    Args:
        source: The folder of a checkpoint, run or metric; a metric's name; or data, as `read_examples` takes it.
        dry_run: A new folder that gets the files. The Hub is then not contacted.
        license: The Hub's identifier of the licence, such as `mit`, for the card.
        data_dir: The folder of a named data set, or of its images.
        images: Whether a data set's images go up. By default all do but ADE20K's.
        results: The `results.json` of a study of this checkpoint, whose scores go on the card.

        publish("run/best", "you/rooms")
        publish("concadia", "you/concadia", data_dir="concadia", dry_run="preview")
    """
    _check_name(repo)
    if license:
        check_license(license)
    data_dir, dry_run = data_dir and user_path(data_dir), None if dry_run is None else user_path(dry_run)
    kind, stage = _choose(Data.of(source), repo, data_dir, images, results)
    with _staging_folder(repo, dry_run) as folder:
        staged = stage(folder)
        staged = replace(staged, card=staged.card | Card({}, facts={"license": license} if license else {}))
        if dry_run is None:
            location = _upload(staged, repo, kind, private, token)
        else:
            staged.write_card(repo)
            location = str(dry_run)
            _log.info("Wrote the %s's %d files and uploaded nothing. README.md is its card", kind, len(staged.files()))
        return Published(kind, location, tuple(staged.files()))


def reserve(repo: str, *, private: bool = False, token: str | None = None) -> None:
    """Creates a model's repository if need be, so that a bad name or token shows before hours of training."""
    _check_name(repo)
    try:
        open_repo(HfApi(token=token, library_name="tellmore"), repo, private=private or None)
    except (httpx.HTTPError, OSError, ValueError) as error:
        raise InputError(f"{repo}: {_cause(error)}") from error


def _check_name(repo: str) -> None:
    try:
        validate_repo_id(repo)
    except HFValidationError as error:
        raise InputError(f"{repo!r} is not a repository's name, such as you/name: {error}") from error


def _choose(
    data: Data, repo: str, data_dir: str | Path | None, images: bool | None, results: str | Path | None
) -> tuple[str, Callable[[Path], Staged]]:
    source, path = str(data), data.path and user_path(data.path)
    if path and (checkpoint := checkpoint_folder(path)):
        study = user_path(results) if results else None
        kind, stage = "checkpoint", partial(stage_checkpoint, checkpoint, results=study)
    elif path and (script := metric_script(path)):
        kind, stage = "metric", partial(stage_metric, script, repo)
    else:
        if path:
            check_known(source, data_dir)
        kind, stage = "data set", partial(stage_dataset, data, data_dir=data_dir, images=images)
    for option, value, meant in (
        ("--data-dir", data_dir, "data set"),
        ("--images or --no-images", images, "data set"),
        ("an option about columns or splits", data.record().keys() - {"data"} or None, "data set"),
        ("--results", results, "checkpoint"),
    ):
        if value is not None and kind != meant:
            raise InputError(f"{option} is for a {meant}, and {source} is a {kind}")
    return kind, stage


@contextmanager
def _staging_folder(repo: str, out: Path | None) -> Iterator[Path]:
    """What a killed run left there is removed by the next."""
    if out is None:
        # The usual temporary folder may be too small for a data set.
        folder = cache_root() / "uploads" / digest([constants.ENDPOINT, repo])
        with only_writer(folder, repo):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
        return
    with only_writer(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} is there already and is not an empty folder. Choose another --dry-run")
        with new_folder(out.resolve()) as draft:
            yield draft


def _upload(staged: Staged, repo: str, kind: str, private: bool, token: str | None) -> str:
    size = sum((staged.folder / name).stat().st_size for name in staged.files())
    _log.info("Uploading the %s to %s (%.1f MB)", kind, repo, size / 1e6)
    try:
        commit = upload(staged, repo, commit_message=f"Upload the {kind}", private=private or None, token=token)
    except (httpx.HTTPError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{repo}: {_cause(error)}") from error
    return commit.commit_url.rpartition("/commit/")[0]


def _cause(error: BaseException) -> str:
    is_transfer = isinstance(error, RuntimeError) and error.__cause__ is not None  # wraps the failure of one file
    inner = error.__cause__ if is_transfer else error
    response = getattr(inner, "response", None)
    detail = getattr(inner, "server_message", None) or " ".join(str(inner).split())[:300]
    if isinstance(inner, LocalTokenNotFoundError):
        return f"there is no token. {_LOG_IN}"
    if response is not None and response.status_code in (401, 403) and not is_transfer:
        return f"the Hub refused the token, or there was none ({response.status_code}: {detail}). {_LOG_IN}"
    if isinstance(inner, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set. Unset it, or write the files to a folder with --dry-run"
    if isinstance(inner, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return f"the Hub cannot be reached ({detail}). --dry-run writes the files to a folder"
    if type(error) is ValueError:
        return detail
    return (
        f"the upload broke off ({detail}). A repository gets all of the files or none. "
        "Run the command again: large files that arrived are not sent twice"
    )


def check_license(name: str) -> None:
    """Refuses a licence that the Hub would. Its list grows, so an unknown name of the right form only warns."""
    if name in _USUAL:
        return
    spelled = "-".join(re.sub(r"\b(the|licen[cs]e|version)\b|,", " ", name.lower()).split())
    advice = "".join(f"Did you mean {close}? " for close in get_close_matches(spelled, _USUAL, 1))
    if not _IDENTIFIER.fullmatch(name):
        raise InputError(
            f"--license takes the Hub's identifier, such as apache-2.0 or other, and not {name!r}. {advice}"
            f"They are listed at {_LICENSE_LIST}"
        )
    _log.warning("the Hub refuses the licence %r unless it is listed at %s. %s", name, _LICENSE_LIST, advice.strip())
