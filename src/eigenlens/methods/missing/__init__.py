"""PCA of a table with missing values."""
