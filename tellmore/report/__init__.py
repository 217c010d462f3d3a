"""Figures and HTML."""

from tellmore.report.exhibits import Exhibit
from tellmore.report.study import render_study, summary

__all__ = ["Exhibit", "render_study", "summary"]
