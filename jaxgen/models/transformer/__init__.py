"""One Transformer, with and without an encoder, built from a config."""
