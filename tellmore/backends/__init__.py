"""Models that write or judge text, behind one interface."""
