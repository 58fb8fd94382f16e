"""Before anything is spent: the key opens, and it is the frozen signer's."""

import sys

from attest.bundle.signature import unlock
from attest.protocol import read_protocol
from bootstrap.call import Call
from bootstrap.key import KeyFile


def main(call: Call) -> None:
    protocol = read_protocol(call.source)
    unlock(KeyFile.from_bytes(sys.stdin.buffer.read()), protocol.signer)
