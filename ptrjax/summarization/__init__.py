"""The summarising system: its corpus, set-up and trained model."""
