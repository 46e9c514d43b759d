"""Training: the config of a new run, the step, and the loop."""
