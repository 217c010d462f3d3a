import pytest
from huggingface_hub import constants

from tellmore import InputError
from tellmore.hub import publish
from tests.hub.loopback import READ_ONLY_TOKEN, Reply, closed_port


@pytest.mark.parametrize("token", ["expired", READ_ONLY_TOKEN])
@pytest.mark.parametrize("exists", [False, True])
def test_a_refused_token_says_how_to_log_in_and_is_not_shown(token, exists, hub, cli, monkeypatch):
    if exists:
        hub.add("you/cider", {"app.py": b""}, "space")
    monkeypatch.setenv("HF_TOKEN", token)
    done = cli("publish", "cider", "you/cider")
    assert (done.returncode, done.stdout) == (2, "")
    assert "refused the token" in done.stderr
    assert "hf auth login" in done.stderr
    assert token not in done.stderr
    assert [len(repo.commits) for repo in hub.repos.values()] == [1] * exists


@pytest.mark.parametrize(
    ("step", "failure"),
    [
        ("/large/", Reply(status=503)),
        ("/large/", Reply(b"...", cut_at=1)),
        ("/commit/", Reply(status=500)),
        ("/validate-yaml", Reply(b"<html>Bad gateway", 502)),
    ],
)
def test_a_broken_upload_changes_nothing_and_the_next_one_completes_it(step, failure, hub, run, cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
    hub.add("you/rooms", {"model.safetensors": b"older"})
    hub.interfere = lambda request: failure if step in request.path else None
    done = cli("publish", run, "you/rooms")
    assert done.returncode == 2
    assert "the upload broke off" in done.stderr
    assert hub.files("you/rooms") == {"model.safetensors": b"older"}

    hub.interfere, hub.requests, arrived = (lambda request: None), [], len(hub.large_files)
    assert cli("publish", run, "you/rooms").returncode == 0
    assert hub.files("you/rooms")["model.safetensors"] == (run / "best" / "model.safetensors").read_bytes()
    assert sum(request.method == "PUT" for request in hub.requests) == len(hub.large_files) - arrived


def test_an_unreachable_hub_points_to_the_dry_run(hub, monkeypatch):
    with closed_port() as url, pytest.raises(InputError, match=r"cannot be reached.*--dry-run"):
        monkeypatch.setattr(constants, "ENDPOINT", url)
        publish("cider", "you/cider")


def test_private_never_uploads_to_a_public_repository(hub):
    publish("cider", "you/secret", private=True)
    assert hub.repos["space", "you/secret"].private
    hub.add("you/open", {}, "space")
    with pytest.raises(InputError, match="exists and is public"):
        publish("cider", "you/open", private=True)
    assert not hub.files("you/open", "space")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spice", "you/spice"], "no such file or folder"),
        (["cider", "a/b/c"], "not a repository's name"),
        (["cider", "you/cider.v2"], "has a dot"),
        (["cider", "you/cider", "--license", "MIT License"], "Did you mean mit?"),
        (["cider", "you/cider", "--license", "Apache License, Version 2.0"], "Did you mean apache-2.0?"),
        (["cider", "you/cider", "--images"], "is for a data set"),
        (["cider", "you/cider", "--id-column", "n"], "is for a data set"),
        (["cider", "you/cider", "--dry-run", "."], "not an empty folder"),
    ],
)
def test_bad_arguments_are_named(arguments, message, hub, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    done = cli("publish", *arguments)
    assert (done.returncode, message in done.stderr, hub.requests) == (2, True, [])
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_a_licence_that_the_hub_may_have_added_costs_only_a_warning(cli, tmp_path):
    done = cli("publish", "cider", "you/cider", "--license", "apache2", "--dry-run", tmp_path / "dry")
    assert (done.returncode, "Did you mean apache-2.0?" in done.stderr) == (0, True)
