"""Classes in scikit-learn's style."""
