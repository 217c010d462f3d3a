import stat
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from tellmore import InputError
from tellmore.records.files.archives import unpacked


def archive(path, *entries):
    with ZipFile(path, "w", ZIP_DEFLATED) as writer:
        for name, content in entries:
            writer.writestr(name, content)
    return path


def files_below(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


def test_folders_are_kept_with_either_slash(tmp_path):
    folder = unpacked(archive(tmp_path / "a.zip", ("x/", ""), ("x/a.jpg", "1"), ("x\\y\\b.jpg", "2")))
    assert [(folder / name).read_text() for name in ("x/a.jpg", "x/y/b.jpg")] == ["1", "2"]


@pytest.mark.parametrize("name", ["../out.jpg", "x/../../out.jpg", "..\\out.jpg", "{}/out.jpg", "C:out.jpg", "x/C:o"])
def test_a_name_that_leads_outside_is_refused_before_anything_is_written(name, tmp_path):
    with pytest.raises(InputError, match="outside the archive's folder"):
        unpacked(archive(tmp_path / "a.zip", ("fine.jpg", "1"), (name.format(tmp_path), "2")))
    assert files_below(tmp_path) == ["a.zip"]


def test_a_link_is_refused(tmp_path):
    link = ZipInfo("x")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(InputError, match="is a link"):
        unpacked(archive(tmp_path / "a.zip", (link, str(tmp_path)), ("x/out.jpg", "1")))


def test_an_archive_that_swells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.records.files.archives._ALWAYS_FITS", 1000)
    with pytest.raises(InputError, match="over 100 times its own size"):
        unpacked(archive(tmp_path / "a.zip", ("zeros", bytes(1_000_000))))


def test_a_damaged_archive_leaves_nothing_behind(tmp_path):
    path = archive(tmp_path / "a.zip", ("a.jpg", "1"), (ZipInfo("b.jpg"), "pixels"))
    path.write_bytes(path.read_bytes().replace(b"pixels", b"pixelz"))
    with pytest.raises(InputError, match="not a whole ZIP archive"):
        unpacked(path)
    assert files_below(tmp_path) == ["a.zip"]
