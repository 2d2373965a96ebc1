"""One script for each use. Run one from the clone as `python -m examples.NAME`."""
