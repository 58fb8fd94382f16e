"""Fetches, locks and lists the inputs of the image."""
