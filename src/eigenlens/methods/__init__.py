"""PCA and what builds on it: missing values, ROBPCA, choosing k, rotation and the bootstrap."""
