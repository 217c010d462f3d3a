"""Data sets in their authors' own layouts, and the download of those that have a name."""
