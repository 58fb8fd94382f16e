"""Notices a study's use of the network.

A container has no network anyway. This gives the same verdict under the process runner, and also when a study
swallows the error and carries on with a fallback.
"""

import sys
from typing import NoReturn

from bootstrap.errors import CheckFailed

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}


class NetworkBan:
    """Holds for the rest of this process, and in its forks."""

    def __init__(self) -> None:
        self._address: object = None
        sys.addaudithook(self._audit)

    def check(self) -> None:
        if self._address is not None:
            self._refuse()

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        # An internet address is a tuple; a local socket's is a path.
        if event in _LOOKUPS or (event in _SENDS and isinstance(arguments[1], tuple)):
            self._address = str(arguments[0] if event in _LOOKUPS else arguments[1])
            self._refuse()

    def _refuse(self) -> NoReturn:
        raise CheckFailed(
            "network",
            f"a study tried to reach {self._address}",
            advice="A run has no network. Download the data first, and declare it as an input of the study.",
        )
