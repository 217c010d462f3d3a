"""Files of any kind, as rows or paths. Nothing here knows what an example is."""
