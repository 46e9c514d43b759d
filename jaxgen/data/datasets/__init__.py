"""Data sets that are read by name: ours, and any of TensorFlow Datasets."""
