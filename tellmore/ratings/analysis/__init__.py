"""Statistics of ratings: means, agreement, regressions and correlations with metrics."""
