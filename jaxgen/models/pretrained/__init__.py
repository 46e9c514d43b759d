"""Published models: their files, and one mapping for each family."""
