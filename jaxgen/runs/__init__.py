"""A run's folder and checkpoints, loading it, and text in and text out."""
