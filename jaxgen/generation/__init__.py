"""Text in, text out: the generator, its batching, and decoders from settings."""
