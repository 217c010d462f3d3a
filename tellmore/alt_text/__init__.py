"""Finds poor alt text in pages, drafts better, and applies the corrected drafts."""

from tellmore.alt_text.applying import apply_drafts
from tellmore.alt_text.checking import check_alt_text
from tellmore.alt_text.draft_site import draft_alt_text
from tellmore.alt_text.findings import AltTextReport, AppliedDrafts, Finding, Problem, RestoredPages
from tellmore.alt_text.replacing import undo_drafts

__all__ = [
    "AltTextReport",
    "AppliedDrafts",
    "Finding",
    "Problem",
    "RestoredPages",
    "apply_drafts",
    "check_alt_text",
    "draft_alt_text",
    "undo_drafts",
]
