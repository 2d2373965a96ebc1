"""A raw table in, findings out."""
