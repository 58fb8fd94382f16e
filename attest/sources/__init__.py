"""Clients for GitHub, the beacons and timestamp authorities."""

from attest.sources.endpoints import Endpoints

__all__ = ["Endpoints"]
