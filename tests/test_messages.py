"""Failures outside the input: a full disk, a read-only folder, Ctrl+C, a missing library, and repeated flags."""

import errno
import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tellmore import InputError
from tellmore.cli.parsing import Command
from tellmore.runtime.pretrained import loading
from tellmore.runtime.storage import new_file, new_folder, write_text
from tools.public_api import commands

ROWS = [{"id": row, "system": system, "text": "a dog", "references": ["a dog"]} for row in (1, 2) for system in "βж"]


@pytest.fixture
def score(jsonl):
    """Runs `tellmore score` as a process, after `prelude`."""

    def run(*arguments, prelude="", **options):
        code = f"import os, signal, sys\n{prelude}\nfrom tellmore.cli import main\nmain()"
        command = [sys.executable, "-c", code, "score", jsonl(ROWS), "--metrics", "rouge_l", *arguments]
        return subprocess.run(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)

    return run


@contextmanager
def files_limited_to(size):
    """The system then refuses a write as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def with_safetensors(path):
    from safetensors.numpy import save_file

    save_file({"zeros": np.zeros(100_000)}, path)


def with_torch(path):
    import torch

    torch.save(torch.zeros(100_000), path)


def with_numpy(path):
    with path.open("wb") as file:
        np.save(file, np.zeros(100_000))


@pytest.mark.parametrize(
    "save", [lambda path: path.write_bytes(bytes(10**6)), with_numpy, with_safetensors, with_torch]
)
def test_a_full_disk_names_the_output_and_keeps_the_old_one(save, tmp_path):
    save(old := tmp_path / "weights")
    content = old.read_bytes()
    with files_limited_to(5000):
        with pytest.raises(OSError) as in_file, new_file(old) as draft:
            save(draft)
        with pytest.raises(OSError) as in_folder, new_folder(tmp_path / "best") as draft:
            save(draft / "weights")
    assert (in_file.value.filename, in_folder.value.filename) == (str(old), str(tmp_path / "best"))
    assert (list(tmp_path.iterdir()), old.read_bytes()) == ([old], content)


def test_a_read_only_folder_names_the_output_and_not_its_draft(tmp_path, monkeypatch):
    def refuse(path, *_, **__):  # permissions would not stop root
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "open", refuse)
    monkeypatch.setattr(Path, "unlink", refuse)
    with pytest.raises(OSError) as caught:
        write_text(tmp_path / "rows.jsonl", "")
    assert (caught.value.filename, caught.value.errno) == (str(tmp_path / "rows.jsonl"), errno.EROFS)


def test_an_input_that_is_missing_during_a_write_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, new_file(tmp_path / "out"):
        (tmp_path / "in").read_bytes()
    assert caught.value.filename == str(tmp_path / "in")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_results_redirected_to_a_full_disk_are_an_error(score):
    with Path("/dev/full").open("wb") as full:
        done = score(stdout=full)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, b"error: standard output: No space left on device")


def test_redirected_results_are_utf8_whatever_the_locale(score):
    table = score("--format", "markdown", env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout.decode()
    assert "β" in table and "ж" in table


def hook(module, action):
    """Code that does `action` when `module` is imported."""
    find = f"    def find_spec(self, name, *_):\n        if name == {module!r}: {action}"
    return f"class Hook:\n{find}\nsys.meta_path.insert(0, Hook())"


@pytest.mark.parametrize("module", ["wrapt", "typer", "numpy"])
def test_ctrl_c_during_any_import_ends_with_one_line(score, module):
    prelude = "sys.orig_argv[1:] = ['-m', 'tellmore']\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    done = score(prelude=prelude + hook(module, "signal.raise_signal(signal.SIGINT)"), text=True)
    assert (done.returncode, done.stderr.count("\n"), done.stderr[:8]) == (130, 1, "Stopped.")


def test_importing_the_package_leaves_ctrl_c_to_the_program():
    prelude = hook("wrapt", "signal.raise_signal(signal.SIGINT)")
    code = f"import signal, sys\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{prelude}\nimport tellmore"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


def test_a_missing_library_is_named_without_a_traceback(score):
    done = score(prelude="sys.modules['rapidfuzz'] = None", text=True)
    assert (done.returncode, done.stderr.count("\n"), "rapidfuzz" in done.stderr) == (2, 1, True)


def test_a_model_that_lacks_a_library_names_both(tmp_path):
    with (
        pytest.raises(InputError, match=rf"{tmp_path.name}.*requires the SentencePiece library"),
        loading(str(tmp_path)),
    ):
        raise ImportError("\nSiglipTokenizer requires the SentencePiece\nlibrary but it was not found")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study", "--data", "a", "--data=b"], "--data takes one value, but is given 'a' and 'b'"),
        (["ratings", "serve", "x", "--db", "a", "--database", "b"], "--database takes one value"),
        (["ratings", "analyze", "--regression", "--no-regression"], "--regression/--no-regression: both are given"),
        (["train", "--recipe", "a", "--recipe", "b"], "--recipe takes one value"),
    ],
)
def test_a_flag_with_two_values_is_refused(cli, arguments, message):
    done = cli(*arguments)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_repeated_list_means_both_and_a_repeated_value_is_harmless(cli, jsonl):
    done = cli("score", "--metrics", "rouge_l", "--json", "--json", "--metrics", "length_ratio", "--", jsonl(ROWS))
    assert set(json.loads(done.stdout)["signatures"]) == {"rouge_l", "length_ratio"}


def test_every_command_follows_those_rules():
    assert all(isinstance(command, Command) for _, command in commands() if not hasattr(command, "commands"))
