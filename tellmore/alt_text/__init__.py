"""Finding poor alt text in pages, and drafting better."""

from tellmore.alt_text.applying import AppliedDrafts, apply_drafts
from tellmore.alt_text.checking import check_alt_text
from tellmore.alt_text.draft_site import draft_alt_text
from tellmore.alt_text.findings import AltTextReport, Finding, Problem

__all__ = ["AltTextReport", "AppliedDrafts", "Finding", "Problem", "apply_drafts", "check_alt_text", "draft_alt_text"]
