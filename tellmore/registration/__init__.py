"""Makes tellmore's models, metrics and data sets loadable by name through the Hugging Face libraries."""
