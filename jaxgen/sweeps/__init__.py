"""Sweeps: many trainings from one file, each decoded and scored, here or on Slurm."""
