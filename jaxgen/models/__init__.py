"""Flax NNX modules. They know nothing about search."""
