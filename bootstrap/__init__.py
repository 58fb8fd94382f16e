"""Starts an official run from a public commit. Standard library only."""
