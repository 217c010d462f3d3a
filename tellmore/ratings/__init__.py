"""Human evaluation: a rating site, and the analyses of both papers."""

from tellmore.ratings.analysis.correlation import Correlations, correlate
from tellmore.ratings.analysis.metric_values import MetricOptions
from tellmore.ratings.analysis.output import write_analysis
from tellmore.ratings.analysis.results import Analysis, analyze
from tellmore.ratings.analysis.statistics import krippendorff_alpha
from tellmore.ratings.analysis.summary import render
from tellmore.ratings.analysis.table import Layout, read_ratings
from tellmore.ratings.design import Design, Hypothesis, load_design
from tellmore.ratings.site.export import export_ratings
from tellmore.ratings.site.serving import prepare, serve

__all__ = [
    "Analysis",
    "Correlations",
    "Design",
    "Hypothesis",
    "Layout",
    "MetricOptions",
    "analyze",
    "correlate",
    "export_ratings",
    "krippendorff_alpha",
    "load_design",
    "prepare",
    "read_ratings",
    "render",
    "serve",
    "write_analysis",
]
