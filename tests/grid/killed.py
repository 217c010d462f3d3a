"""Runs rounds of jobs, those of a round at once, and prints each one's exit status. The libraries are imported once.

A job is a command's arguments, with `kill_at`: SIGKILL ends it just before it renames a file to a name that fits.
"""

import json
import os
import re
import signal
import sys
import traceback
from importlib import import_module

import tellmore
from tellmore.cli import main
from tellmore.grounding.spacy_model import english


def run(arguments, kill_at=None):
    def watch(event, details):
        if event == "os.rename" and re.search(kill_at, str(details[1])):
            os.kill(os.getpid(), signal.SIGKILL)

    os.dup2(2, 1)
    if kill_at:
        sys.addaudithook(watch)
    if arguments[0] == "load_dataset":
        loaded = tellmore.load_dataset("concadia", data_dir=arguments[1], cache_dir=arguments[2])
        sys.exit(sum(len(split["caption"]) for split in loaded.values()))
    sys.argv = ["tellmore", *arguments]
    main()


def start(job):
    if child := os.fork():
        return child
    try:
        run(**job)
    except SystemExit as stop:
        os._exit(stop.code or 0)
    finally:
        traceback.print_exc()
        os._exit(1)


for library in ("tellmore.study.decoder_study", "tellmore.grid", "datasets"):
    import_module(library)
english()
rounds = ([start(job) for job in jobs] for jobs in json.loads(sys.argv[1]))
print(json.dumps([[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children] for children in rounds]))
