"""Finds the phrases of a text, and links them to the objects in its image."""
