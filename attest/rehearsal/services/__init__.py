"""The outside world on loopback: a forge, both beacons and a timestamp authority, under one clock."""

import threading
from datetime import datetime
from pathlib import Path
from typing import Self

from attest.rehearsal.services.certificates import localhost_tls
from attest.rehearsal.services.clock import Clock
from attest.rehearsal.services.drand import DrandBeacon
from attest.rehearsal.services.forge import Forge
from attest.rehearsal.services.nist import NistBeacon
from attest.rehearsal.services.server import Answer, Server
from attest.rehearsal.services.tsa import TimestampAuthority
from attest.sources import Endpoints

__all__ = ["Answer", "Services"]

_STOP_WITHIN_SECONDS = 0.02


class Services:
    """Serve inside a `with` block, keeping files in `folder`. Each service's docstring lists its knobs.

    With `tls`, they answer as https://localhost under a new authority, whose certificate is
    `endpoints.ca_bundle`. git trusts it through GIT_SSL_CAINFO.
    """

    def __init__(self, folder: Path, start: datetime | None = None, tls: bool = False):
        folder = folder.absolute()
        folder.mkdir(parents=True, exist_ok=True)
        ca_file = folder / "ca.pem" if tls else None
        self.clock = Clock(start)
        self._server = Server(self.clock, localhost_tls(ca_file) if ca_file else None)
        url = self._server.url
        self.forge = Forge(self.clock, f"{url}/forge", folder / "forge")
        self.nist = NistBeacon(self.clock, f"{url}/nist")
        self.drand = DrandBeacon(self.clock, f"{url}/drand")
        self.tsa = TimestampAuthority(self.clock, f"{url}/tsa")
        self._server.services = {"forge": self.forge, "nist": self.nist, "drand": self.drand, "tsa": self.tsa}
        self.endpoints = Endpoints(
            github_api=self.forge.api_url,
            github_url=self.forge.url,
            nist_url=self.nist.url,
            drand_url=self.drand.url,
            tsa_url=self.tsa.url,
            ca_bundle=ca_file,
        )

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[_STOP_WITHIN_SECONDS], daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._server.shutdown()
        self._server.server_close()
