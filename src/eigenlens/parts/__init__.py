"""Tables that are never in memory at once: blocks from an iterable, a store, files or Dask."""
