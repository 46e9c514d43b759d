"""What is on disk: a run's folder, its checkpoints, and the digest that results are known by."""
