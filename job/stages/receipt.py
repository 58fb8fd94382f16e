"""Takes the runtime receipt, with the studies loaded as they will be in the official run."""

from attest.records import readable
from bootstrap import names
from bootstrap.call import Call
from job.laboratory import Laboratory


def main(call: Call) -> None:
    (call.work / names.RECEIPT).write_bytes(readable(Laboratory(call).receipt))
