"""Training procedures, one per model."""
