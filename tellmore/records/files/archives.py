"""ZIP archives, unpacked so that nothing lands outside their folder."""

import errno
import lzma
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from filelock import FileLock

from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import cache_root, digest, new_folder

MOST_FILES = 2_000_000
GREATEST_EXPANSION = 100  # images barely compress, and text by about ten
_ALWAYS_FITS = 1 << 26


def unpacked(archive: Path) -> Path:
    """A folder in the cache with the files of `archive`, which is unpacked once."""
    status = archive.stat()
    folder = cache_root() / "unpacked" / digest([str(archive.resolve()), status.st_size, status.st_mtime_ns])
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                _unpack(archive, folder)
    return folder


def count_files(archive: Path) -> int:
    """Reads a whole archive, and so checks that every file in it has a safe name and matches its checksum."""
    with _opened(archive) as (reader, files):
        if damaged := reader.testzip():
            raise InputError(f"{archive}: {damaged!r} in it is damaged")
        return len(files)


def _unpack(archive: Path, folder: Path) -> None:
    with _opened(archive) as (reader, files), new_folder(folder) as draft:
        needed, free = sum(file.file_size for file in files), shutil.disk_usage(draft).free
        if needed > free:
            raise InputError(f"{archive}: needs {needed / 1e6:,.0f} MB in {folder.parent}, which has {free / 1e6:,.0f}")
        with progress(f"Unpacking {archive.name}", len(files)) as advance:
            for file in files:
                target = draft.joinpath(*PureWindowsPath(file.filename).parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with reader.open(file) as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                advance(1)


@contextmanager
def _opened(archive: Path) -> Iterator[tuple[ZipFile, list[ZipInfo]]]:
    try:
        with ZipFile(archive) as reader:
            entries = reader.infolist()
            _check_entries(archive, entries)
            yield reader, [entry for entry in entries if not entry.filename.endswith(("/", "\\"))]
    except (BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{archive}: not a whole ZIP archive ({error})") from error
    except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{archive}: it has a file and a folder of the same name") from error
    except OSError as error:
        if error.errno not in (None, errno.EINVAL, errno.ENAMETOOLONG):  # the disk's fault, and not the archive's
            raise
        raise InputError(f"{archive}: not a whole ZIP archive ({error.strerror or error})") from error


def _check_entries(archive: Path, entries: list[ZipInfo]) -> None:
    if len(entries) > MOST_FILES:
        raise InputError(f"{archive}: holds {len(entries):,} files; the limit is {MOST_FILES:,}")
    size = sum(entry.file_size for entry in entries)  # `zipfile` never reads past a stated size
    if size > max(_ALWAYS_FITS, GREATEST_EXPANSION * archive.stat().st_size):
        raise InputError(f"{archive}: would unpack to {size:,} bytes, over {GREATEST_EXPANSION} times its own size")
    for entry in entries:
        path = PureWindowsPath(entry.filename)  # knows both slashes, and drive letters
        if path.anchor or any(part == ".." or PureWindowsPath(part).drive for part in path.parts):
            raise InputError(f"{archive}: {entry.filename!r} would be written outside the archive's folder")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise InputError(f"{archive}: {entry.filename!r} is a link, which could lead outside the archive's folder")
        if entry.flag_bits & 1:
            raise InputError(f"{archive}: {entry.filename!r} needs a password. Unpack the archive yourself")
