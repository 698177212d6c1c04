"""The pointer-network system: its data, set-up, evaluation and predictions."""
