"""Devices and hosts: what they are, how work is spread over them, and how much fits on each."""
