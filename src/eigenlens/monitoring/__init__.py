"""Odd rows: T² and Q, their limits, and the columns to blame."""
