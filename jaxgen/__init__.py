"""Text generation research in JAX."""
