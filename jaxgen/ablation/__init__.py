"""Grids of decoders, and one sentence's search tree."""
