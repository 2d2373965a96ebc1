"""`analyze`, `check`, `evaluate`, and applying a model to files."""
