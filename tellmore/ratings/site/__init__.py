"""The web site on which people rate texts, and its database."""
