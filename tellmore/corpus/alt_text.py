"""The earlier address of `tellmore.alt_text`."""

from tellmore.alt_text import (
    AltTextReport,
    AppliedDrafts,
    Finding,
    Problem,
    apply_drafts,
    check_alt_text,
    draft_alt_text,
)

__all__ = ["AltTextReport", "AppliedDrafts", "Finding", "Problem", "apply_drafts", "check_alt_text", "draft_alt_text"]
