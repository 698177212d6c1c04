"""The networks that summarise code."""
