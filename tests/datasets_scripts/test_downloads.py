import hashlib
import logging
import shutil
from pathlib import Path

import datasets
import pytest

import tellmore
from tellmore import InputError
from tellmore.records.files import downloads
from tellmore.records.published.named_sets import dataset_folder, download_dataset
from tests.datasets_scripts.samples import write_concadia, write_tell_me_more
from tests.hub.loopback import Reply, ranged, serving

HTML = {"Content-Type": "text/html; charset=utf-8"}
FORM = """<!DOCTYPE html><title>Virus scan warning</title><form id="download-form" action="{path}" method="get">
<input type="submit" value="Download anyway"><input type="hidden" name="confirm" value="t">
<input type="hidden" name="uuid" value="a&amp;b"></form><form><input name="confirm" value="no"></form>"""
LINK = '<html><a href="/help">Help</a><a href="{path}?confirm=t&amp;uuid=a%26b">Download anyway</a>'
QUOTA = b"<!DOCTYPE html><title>Google Drive - Quota exceeded</title><p>Too many users have downloaded this file"


class Source:
    """Serves both data sets. `change` may replace each honest reply."""

    def __init__(self, folder):
        concadia, rooms = write_concadia(folder / "concadia"), write_tell_me_more(folder / "tell_me_more")
        shutil.make_archive(concadia / "resized", "zip", concadia, "resized")
        paths = [*concadia.glob("*.*"), *rooms.glob("*.*")]
        self.files = {f"/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}
        self.asked, self.change = [], lambda request, reply: reply

    def __call__(self, request):
        self.asked.append((Path(request.path).name, request.headers.get("Range")))
        content = self.files[request.path]
        return self.change(request, ranged(content, request, {"ETag": hashlib.sha1(content).hexdigest()}))


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "PAUSES", (0,))
    with serving(server := Source(tmp_path / "served")) as url:
        monkeypatch.setenv("TELLMORE_DATA_MIRROR", url)
        yield server


def texts():
    return (download_dataset("concadia", images=False) / "wiki_split.json").read_bytes()


def cut(size):
    return lambda request, reply: Reply(reply.body, reply.status, reply.headers, cut_at=size)


@pytest.mark.parametrize("load", [datasets.load_dataset, tellmore.load_dataset])
def test_each_file_is_fetched_once_and_only_when_it_is_needed(load, source):
    assert datasets.get_dataset_config_names("concadia") == ["default", "text"]
    assert "image" in datasets.load_dataset_builder("concadia").info.features
    assert datasets.get_dataset_split_names("concadia") == ["train", "validation", "test"]
    assert not source.asked
    assert len(list(load("concadia", "text", split="train", streaming=True))) == 2
    assert source.asked == [("wiki_split.json", None)]
    for _ in range(2):
        assert load("concadia", split="test")[0]["image"].size == (4, 3)
    assert source.asked == [("wiki_split.json", None), ("resized.zip", None)]
    assert load("tell_me_more", split="validation")[0]["captions"] == ["A bed.", "NA"]


def test_a_forced_download_and_a_deleted_cache_both_give_fresh_rows(source, tmp_path):
    datasets.load_dataset("concadia")
    source.files["/concadia/wiki_split.json"] = source.files["/concadia/wiki_split.json"].replace(b"1938", b"1939")
    assert "1939" in datasets.load_dataset("concadia", download_mode="force_redownload")["test"][0]["caption"]
    shutil.rmtree(tmp_path / "cache")
    assert datasets.load_dataset("concadia")["test"][0]["image"].size == (4, 3)


@pytest.mark.parametrize("page", [FORM, LINK], ids=["form", "link"])
def test_drives_confirmation_is_passed_on_every_try_and_a_broken_download_resumes(page, source):
    def drive(request, reply):
        if request.query == {"confirm": "t", "uuid": "a&b"} and request.headers["Cookie"] == "warned=1":
            return cut(1500)(request, reply)
        return Reply(page.format(path=request.path).encode(), headers=HTML | {"Set-Cookie": "warned=1"})

    source.change = drive
    assert texts() == source.files["/concadia/wiki_split.json"]
    assert [span for _, span in source.asked[1::2]] == [None, "bytes=1500-", "bytes=3000-"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(QUOTA, headers=HTML), "quota is used up"),
        (Reply(QUOTA), "quota is used up"),
        (Reply(QUOTA, 403, HTML), "quota is used up"),
        (Reply(b"<html>Sign in", headers=HTML), "a web page in its place"),
        (Reply(FORM.format(path="").encode(), headers=HTML), "kept asking for confirmation"),
        (Reply(status=404), "answered 404"),
        (Reply(status=503), "answered 503"),
        (Reply(b""), "not that file"),
        (Reply(b'{"error": "rate limit"}'), "not that file"),
        (Reply(b'{"images": [{"filename": "1.j', headers={"Content-Length": None}), "not that file"),
    ],
)
@pytest.mark.parametrize("name", ["concadia/wiki_split.json", "concadia/resized.zip", "tell_me_more/sequences.csv"])
def test_what_is_not_the_file_is_never_kept(name, reply, message, source):
    data_set, file = name.split("/")
    source.change = lambda request, honest: reply if request.path.endswith(file) else honest
    with pytest.raises(InputError, match=f"cannot download {file}.*{message}"):
        download_dataset(data_set)
    assert not list(dataset_folder(data_set).glob(f"*{file}*"))
    source.change = lambda request, honest: honest
    assert (download_dataset(data_set) / file).read_bytes() == source.files[f"/{name}"]


@pytest.mark.parametrize("server", ["resumes", "ignores the range", "has a new file", "has a shorter file"])
def test_a_later_call_continues_only_the_same_file(server, source):
    source.change = lambda request, reply: Reply(status=500) if reply.status == 206 else cut(1000)(request, reply)
    with pytest.raises(InputError, match="first 1,000 bytes are kept"):
        texts()
    path = "/concadia/wiki_split.json"
    if server == "has a new file":
        source.files[path] = source.files[path].replace(b"gull", b"tern")
    if server == "has a shorter file":
        source.files[path] = b'[{"filename": "1.jpg", "description": "", "caption": "", "context": "", "split": "val"}]'
    source.asked = []
    source.change = lambda request, reply: Reply(source.files[path]) if server == "ignores the range" else reply
    assert texts() == source.files[path]
    assert [span for _, span in source.asked] == ["bytes=1000-", None][: 1 + server.startswith("has")]


def test_an_archive_with_one_wrong_byte_is_not_kept(source):
    whole = bytearray(source.files["/concadia/resized.zip"])
    whole[len(whole) // 3] ^= 1
    source.files["/concadia/resized.zip"] = bytes(whole)
    with pytest.raises(InputError, match=r"resized\.zip: what arrived is not that file"):
        download_dataset("concadia")


def test_the_download_is_announced_and_another_number_of_records_is_pointed_out(source, caplog):
    with caplog.at_level(logging.INFO, "tellmore"):
        texts()
    assert "Downloading wiki_split.json" in caplog.text
    assert "has 4 records, where the published one has 96,918" in caplog.text


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("concadia", ["wiki_split.json", "resized.zip"]),
        ("tell_me_more", ["sequences.csv", "splits.json", "captions.csv"]),
    ],
)
def test_offline_the_error_says_which_files_go_where_and_that_advice_works(name, files, tmp_path):
    with pytest.raises(InputError, match="cannot be reached") as refusal:
        datasets.load_dataset(name)
    assert str(dataset_folder(name)) in str(refusal.value)
    served = Source(tmp_path / "by-hand").files
    for file in files:
        assert f"{file}  from https://" in str(refusal.value)
        (dataset_folder(name) / file).write_bytes(served[f"/{name}/{file}"])
    assert len(datasets.load_dataset(name, split="validation")) > 0


def test_offline_mode_asks_no_server(source, monkeypatch):
    with pytest.raises(InputError, match="offline mode"):
        datasets.load_dataset("concadia", download_config=datasets.DownloadConfig(local_files_only=True))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="offline mode"):
        download_dataset("tell_me_more")
    assert not source.asked
