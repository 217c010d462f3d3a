"""Findings as CI services read them: SARIF 2.1.0, and the annotations of GitHub Actions."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from tellmore import __version__
from tellmore.alt_text.findings import ADVICE, AltTextReport, Finding
from tellmore.runtime.terminal import visible


def _from_here(path: Path) -> Path:
    """Both services find a file by its path in the repository, where a job starts."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100
    return whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole


def sarif(report: AltTextReport) -> str:
    rules = [{"id": problem.value, "shortDescription": {"text": advice}} for problem, advice in ADVICE.items()]
    notices = [("error", cause) for cause in report.skipped] + [("warning", cause) for cause in report.unchecked]
    invocation = {
        "executionSuccessful": not report.is_incomplete,
        "toolExecutionNotifications": [{"level": level, "message": {"text": text}} for level, text in notices],
    }
    run = {
        "tool": {"driver": {"name": "tellmore", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in report.findings],
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1)


def _result(finding: Finding) -> dict[str, object]:
    path = _from_here(finding.file.path)
    place = {
        "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))},
        "region": {"startLine": finding.image.line, "startColumn": finding.image.column},
    }
    # In SARIF's plain text, brackets start a link.
    text = finding.description.translate({ord(mark): f"\\{mark}" for mark in "\\[]"})
    locations = [{"physicalLocation": place}]
    return {"ruleId": finding.problem.value, "level": "error", "message": {"text": text}, "locations": locations}


def annotations(report: AltTextReport) -> str:
    lines = [
        f"::error file={_escaped(_from_here(finding.file.path).as_posix(), ':,')},line={finding.image.line},"
        f"col={finding.image.column},title=Alt text ({finding.problem})::{_escaped(finding.description)}"
        for finding in report.findings
    ]
    lines += [f"::error::{_escaped(cause)}" for cause in report.skipped]
    lines += [f"::warning::{_escaped(cause)}" for cause in report.unchecked]
    return "\n".join(map(visible, [*lines, report.tally]))


def _escaped(text: str, more: str = "") -> str:
    return text.translate({ord(mark): f"%{ord(mark):02X}" for mark in f"%\r\n{more}"})


FORMATS: dict[str, Callable[[AltTextReport], str]] = {
    "text": AltTextReport.summary,
    "json": lambda report: json.dumps(report.to_json(), indent=1),
    "sarif": sarif,
    "github": annotations,
}
