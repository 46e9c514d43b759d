"""Processors change the scores of the next token."""
