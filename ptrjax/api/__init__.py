"""Thin compositions of the layers below, for scripts, notebooks and the command line."""
