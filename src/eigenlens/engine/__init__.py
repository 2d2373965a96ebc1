"""Moments, the operator, the solvers, and the linear model that they produce."""
