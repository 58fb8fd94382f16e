"""The whole ceremony against a local forge and beacon."""
