"""Ablation grids, sweeps, result tables and reports."""
