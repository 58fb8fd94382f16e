"""The last stage: re-hash everything into a signed manifest."""

import sys

from attest.bundle.manifest import sign_bundle
from bootstrap.call import Call
from bootstrap.key import KeyFile


def main(call: Call) -> None:
    sign_bundle(call.bundle, KeyFile.from_bytes(sys.stdin.buffer.read()))
