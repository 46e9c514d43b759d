"""The decoders, one family a file."""
