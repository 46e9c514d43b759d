"""Objectives rank whole hypotheses."""
