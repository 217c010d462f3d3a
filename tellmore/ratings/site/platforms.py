"""What Prolific and Mechanical Turk put into a study's link, and where they expect a participant back."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

MTURK_SITES = ("https://www.mturk.com", "https://workersandbox.mturk.com")
LONGEST_ID = 200
_IDS = {"prolific_pid": "prolific", "workerid": "mturk", "participant": "", "participant_id": "", "pid": "", "id": ""}
_PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"


@dataclass(frozen=True)
class Arrival:
    """`session` is the platform's own key for this participation, which other raters do not know."""

    participant: str = ""
    platform: str = ""
    session: str = ""
    submit_to: str = ""
    preview: bool = False


def read_link(query: Mapping[str, str]) -> Arrival:
    """An id that a platform left as a placeholder, such as `{{%PROLIFIC_PID%}}`, counts as none."""
    values = {key.lower(): value.strip() for key, value in query.items()}
    key = next((key for key in _IDS if is_id(values.get(key, ""))), "")
    session = next((values[name] for name in ("session_id", "assignmentid") if is_id(values.get(name, ""))), "")
    site = values.get("turksubmitto", "").rstrip("/")
    submit_to = f"{site}/mturk/externalSubmit" if site in MTURK_SITES and session else ""
    return Arrival(values.get(key, "") if key else "", _IDS.get(key, ""), session, submit_to, session == _PREVIEW)


def is_id(text: str) -> bool:
    return 0 < len(text) <= LONGEST_ID and text.isprintable() and not text.startswith(("{{", "${"))


def prolific_return(code: str) -> str:
    return f"https://app.prolific.com/submissions/complete?cc={quote(code, safe='')}"
