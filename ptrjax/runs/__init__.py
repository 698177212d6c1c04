"""Trained models and their folders on disk."""
