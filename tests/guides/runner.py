"""Runs the code blocks of a guide in their order, as a reader would type them."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from markdown_it import MarkdownIt

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
_CLUTTER = r"Warning|WARNING|LOAD REPORT|\[transformers\]|[Dd]eprecat|Traceback|Loading weights|model shards"
_SETTING = re.compile(r"export (\w+)=(\S+)")
_QUIETING = re.compile(r"VERBOSITY|PROGRESS_BARS|PYTHONWARNINGS")
_PROGRAMS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
_SECONDS = 600


class Guide:
    """`settings` take the place of values that the guide sets with `export`."""

    def __init__(self, name, folder, **settings):
        tokens = MarkdownIt().parse((GUIDES / f"{name}.md").read_text(encoding="utf-8"))
        blocks = [token for token in tokens if token.type == "fence" and token.info != "json"]
        [exports] = [block for block in blocks if block.content.startswith("export ")]
        own = dict(_SETTING.fullmatch(line).groups() for line in exports.content.splitlines())
        assert settings.keys() <= own.keys()
        self.folder, self.blocks_left = folder, [block for block in blocks if block is not exports]
        self.environment = {name: value for name, value in os.environ.items() if not _QUIETING.search(name)}
        self.environment |= own | {name: str(value) for name, value in settings.items()}
        self.environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

    def run(self, containing, status=0, clutter=_CLUTTER):
        """Runs the next block, which must hold the words `containing`, and returns its standard output."""
        done = subprocess.run(self._next(containing), timeout=_SECONDS, **self._options())
        print(done.stdout, done.stderr)  # pytest shows it if the test fails
        assert done.returncode == status
        assert not re.search(clutter, done.stderr)
        return done.stdout

    @contextmanager
    def serving(self, containing):
        """Starts the next block, yields the address that it prints, and ends it with Ctrl+C."""
        with subprocess.Popen(self._next(containing), process_group=0, **self._options()) as server:
            try:
                address = re.search(r"http://127\.0\.0\.1:\d+/\S*", server.stdout.readline())
                assert address
                yield address[0]
            finally:
                os.killpg(server.pid, signal.SIGINT)
                messages = server.communicate(timeout=_SECONDS)[1]
                print(messages)
        assert server.returncode == 0
        assert not re.search(_CLUTTER, messages)

    def _next(self, containing):
        block = self.blocks_left.pop(0)
        assert containing in block.content
        return [*_PROGRAMS[block.info], block.content]

    def _options(self):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {"cwd": self.folder, "env": self.environment, "text": True, **streams}
