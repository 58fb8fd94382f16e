"""Clients for GitHub, the beacons and timestamp authorities."""
