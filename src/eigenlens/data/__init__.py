"""Tables as blocks: from memory, sparse matrices, frames, devices, stores and Dask."""
