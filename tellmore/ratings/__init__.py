"""Human evaluation: a rating site, and the analyses of both papers."""

from tellmore.ratings.analysis import Analysis, analyze
from tellmore.ratings.correlation import Correlations, correlate
from tellmore.ratings.design import Design, Hypothesis, load_design
from tellmore.ratings.export import export_ratings
from tellmore.ratings.metric_values import MetricOptions
from tellmore.ratings.output import write_analysis
from tellmore.ratings.serving import prepare, serve
from tellmore.ratings.statistics import krippendorff_alpha
from tellmore.ratings.summary import render
from tellmore.ratings.table import Layout, read_ratings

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
