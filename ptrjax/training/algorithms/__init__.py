"""Ways to train a pointer network."""
