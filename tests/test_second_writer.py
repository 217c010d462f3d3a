import pytest

from tellmore.runtime.storage import only_writer


@pytest.mark.parametrize(
    ("command", "claimed"),
    [
        ("corpus build page.html --out out", "out"),
        ("corpus stats rows.jsonl --out out", "out"),
        ("alt-text page.html --out out", "out"),
        ("ratings analyze rows.jsonl --out out", "out/ratings-analysis.html"),
        ("publish cider you/cider --dry-run out", "out"),
    ],
)
def test_a_second_job_on_one_output_is_refused_and_writes_nothing(command, claimed, cli, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jsonl([{"id": 1, "ratings": [1, 2]}])
    (tmp_path / "page.html").write_text("<p>")
    with only_writer(tmp_path / claimed):
        done = cli(*command.split())
    assert (done.returncode, "another command is writing there" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_cache_that_cannot_hold_the_lock_stops_no_job(cli, tmp_path, monkeypatch):
    (page := tmp_path / "page.html").write_text("<p>")
    monkeypatch.setenv("TELLMORE_CACHE", str(page))
    assert cli("corpus", "build", page, "--out", tmp_path / "out").returncode == 0
