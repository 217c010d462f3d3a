"""Figures and HTML."""

from typing import TYPE_CHECKING

from tellmore.lazy_names import lazy_names

if TYPE_CHECKING:
    from tellmore.report.exhibits import Exhibit
    from tellmore.report.study import render_study, summary

__all__ = ["Exhibit", "render_study", "summary"]
__getattr__, __dir__ = lazy_names(__name__, exhibits=["Exhibit"], study=["render_study", "summary"])
