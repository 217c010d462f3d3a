"""Finding poor alt text in pages, and drafting better."""

from tellmore.corpus.alt_text.applying import AppliedDrafts, apply_drafts
from tellmore.corpus.alt_text.checking import check_alt_text
from tellmore.corpus.alt_text.findings import AltTextReport, Finding, Problem
from tellmore.corpus.alt_text.job import draft_alt_text

__all__ = ["AltTextReport", "AppliedDrafts", "Finding", "Problem", "apply_drafts", "check_alt_text", "draft_alt_text"]
