"""Computes on a Dask cluster, with the same bits as one local process.

A Dask worker has its own environment and may have loaded numpy already, so it computes nothing itself. Its
`relay` hands each task to a `child` process, which pins the arithmetic and checks its code before it starts.
"""
