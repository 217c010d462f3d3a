"""What a site needs to run the check on every change."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from tellmore.alt_text import check_alt_text
from tellmore.pages.finding import PAGE_SUFFIXES, SOURCE_SUFFIXES

ROOT = Path(__file__).parents[2]
RULES = ROOT.parent / "shared/data/formats/act_image_rules.jsonl"


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *flags, pages="site": cli("alt-text", pages, "--check", *flags)


def test_a_baseline_lets_only_new_faults_fail(check, site):
    site({"a.html": "<img src=a.png><img src=a.png>", "b/c.md": "![](c.png)"})
    assert check("--baseline", "known.json").returncode == 2
    assert check("--baseline", "known.json", "--update-baseline").returncode == 0
    site({"a.html": "<p>Moved down</p>\n<img src=a.png>\n<img src=a.png>"})
    assert "3 known findings in the baseline" in check("--baseline", "known.json").stdout
    site({"a.html": "<img src=a.png>" * 3 + "<img src=b.png>"})
    done = check("--baseline", "known.json", "--json")
    assert (done.returncode, [row["src"] for row in json.loads(done.stdout)["findings"]]) == (1, ["a.png", "b.png"])
    check("--baseline", "known.json", "--update-baseline", pages="site/a.html")  # as a hook names the changed files
    assert check("--baseline", "known.json").returncode == 0


def test_another_file_is_not_replaced_by_a_baseline(check, site):
    site({"a.html": "<img src=a.png>", "package.json": '{"name": "mine"}'})
    done = check("--baseline", "site/package.json", "--update-baseline")
    assert (done.returncode, Path("site/package.json").read_text()) == (2, '{"name": "mine"}')


def test_what_is_ignored_is_counted(check, site):
    page = "<!-- tellmore-ignore -->\n<img src=1>\n<img src=2>\n<img src=3> <!-- tellmore-ignore -->\n<img src=4>"
    page += "<img\n src=5 data-tellmore-ignore><img src=6 alt=image><p>Write tellmore-ignore <img src=7>"
    site({"a.html": page, "old/b.html": "<img src=8>", "c.gen.md": "![](9)"})
    done = check("--exclude", "site/old", "--exclude", "*.gen.md", "--ignore", "filler")
    assert re.findall(r"\((\d)\)", done.stdout) == ["2", "4", "7"]
    assert "4 findings ignored; 2 pages excluded" in done.stdout
    assert (check("--exclude", "*").returncode, check("--exclude", "*", pages="site/a.html").returncode) == (2, 0)
    assert "no problem 'filer'" in check("--ignore", "filer").stderr


def test_sarif_and_annotations_name_the_place_and_keep_text_as_text(check, site):
    site({"a, b.html": '\n <img src="x%0A\n::stop-commands::[a](b)">', "broken.html": b"\0", "c.pug": "img"})
    done = check("--format", "sarif")
    (run,) = json.loads(done.stdout)["runs"]
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "site/a%2C%20b.html"},
        "region": {"startLine": 2, "startColumn": 2},
    }
    assert run["results"][0]["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert (done.returncode, run["invocations"][0]["executionSuccessful"]) == (2, False)
    finding, broken, unread, _ = check("--format", "github").stdout.splitlines()
    assert finding.startswith("::error file=site/a%2C b.html,line=2,col=2,title=Alt text (missing)::")
    assert "x%250A::stop" in finding
    assert (broken[:9], unread[:11]) == ("::error::", "::warning::")


@pytest.mark.parametrize("flags", [["--baseline", "a"], ["--format", "sarif"], ["--review", "--check"]])
def test_a_flag_that_would_go_unheeded_is_refused(cli, site, flags):
    done = cli("alt-text", site({"a.html": "<img src=a>"}), *flags)
    assert (done.returncode, "does not go with" in done.stderr) == (2, True)


def test_the_hook_runs_on_every_kind_of_file_that_is_read(cli, site):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert all(re.search(hook["files"], f"a{suffix}") for suffix in PAGE_SUFFIXES | SOURCE_SUFFIXES)
    folder = site({"a.js": "let a = 1 < 2", "b.md": "![](a)"})
    assert [cli(*hook["entry"].split()[1:], folder / name).returncode for name in ("a.js", "b.md")] == [0, 1]


def test_the_hook_installs_releases_that_the_light_distribution_allows():
    lines = (ROOT / "lite" / "locked.txt").read_text().splitlines()
    locked = [Requirement(line) for line in lines if not line.startswith("#")]
    versions = {pin.name: next(iter(pin.specifier)).version for pin in locked}
    wanted = tomllib.loads((ROOT / "lite" / "pyproject.toml").read_text())["project"]["dependencies"]
    assert all(versions[need.name] in need.specifier for need in map(Requirement, wanted))
    assert "torch" not in versions


@pytest.mark.skipif(not RULES.exists(), reason="the ACT rules' test cases are absent")
def test_the_act_rules_differ_only_where_the_docs_say(site):
    cases = map(json.loads, RULES.read_text().splitlines())
    differing = {
        case["id"]
        for case in cases
        if bool(check_alt_text(site({"a.html": case["html"]})).findings) != (case["expected"] == "failed")
    }
    assert differing == set(re.findall(r"\b\w{6}-(?:Passed|Failed)-\d+", (ROOT / "docs/alt-text.md").read_text()))
