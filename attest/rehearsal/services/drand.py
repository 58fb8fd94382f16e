"""A stand-in for a drand relay that signs its rounds with a real BLS key."""

import hashlib
import re
import secrets
from datetime import datetime, timedelta

from py_arkworks_bls12381 import G2Point, Scalar
from pydantic import JsonValue

from attest.custody.drand import message_point
from attest.custody.pulse import DrandPins
from attest.rehearsal.services.clock import Clock
from attest.rehearsal.services.server import Answer, Request, Service, json_answer


class DrandBeacon(Service):
    """A network with quicknet's scheme and schedule, and a key of its own.

    lateness          how long after its time a round is served
    not_out_status    the status for a future round; relays differ between 425 and 404
    """

    def __init__(self, clock: Clock, url: str):
        super().__init__(clock, url)
        self.lateness = timedelta(0)
        self.not_out_status = 425
        self._secret = Scalar(secrets.randbits(250))
        key = (G2Point() * self._secret).to_compressed_bytes()
        self._pins = DrandPins(chain=hashlib.sha256(key).hexdigest(), public_key=key.hex())
        self._stalled_at: int | None = None
        self._faults: dict[int, dict[str, JsonValue]] = {}

    def pins(self) -> DrandPins:
        return self._pins

    def time_of(self, index: int) -> datetime:
        return self._pins.round_time(index)

    def latest_index(self) -> int:
        elapsed = self.clock.now() - self.lateness - self.time_of(1)
        return self._stalled_at or elapsed // timedelta(seconds=self._pins.period) + 1

    def stall(self, stalled: bool = True) -> None:
        """Serve nothing newer than the present round, until `stall(False)`."""
        self._stalled_at = self.latest_index() if stalled else None

    def tamper(self, index: int, **fields: JsonValue) -> None:
        """Replace fields of a round's reply: `round`, `signature` or `randomness`."""
        self._faults[index] = fields

    def answer(self, request: Request) -> Answer:
        pins = self._pins
        if request.path == f"/{pins.chain}/info":
            described = pins.model_dump(include={"public_key", "period", "genesis_time"})
            return json_answer(described | {"hash": pins.chain, "schemeID": "bls-unchained-g1-rfc9380"})
        asked = re.fullmatch(rf"/{pins.chain}/public/(latest|[0-9]{{1,18}})", request.path)
        if not asked:
            return Answer(404, b"404 page not found")
        number = self.latest_index() if asked[1] in ("latest", "0") else int(asked[1])
        if number > self.latest_index():
            return Answer(self.not_out_status)
        signature = (message_point(number) * self._secret).to_compressed_bytes()
        fields = {
            "round": number,
            "randomness": hashlib.sha256(signature).hexdigest(),
            "signature": signature.hex(),
        }
        return json_answer(fields | self._faults.get(number, {}))
