"""The kinds of problem that `solve` takes."""
