"""A run's settings, their defaults for each task, and the networks that they describe."""
