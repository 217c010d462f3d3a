"""Precomputed regions, in the files of the bottom-up detector, LXMERT and VinVL."""
