"""Converts the published checkpoints of the object relation transformer and of OSCAR."""
