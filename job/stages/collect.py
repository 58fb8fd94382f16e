"""The one stage of an official run with the network. It loads no study, and it reads the pulse last."""

import json
import shutil

from attest.bundle.contents import Origin, read_custody, read_timestamp
from attest.bundle.files import read_folder
from attest.custody.commits import Registration, verify_registration
from attest.custody.pushes import check_pushes, parse_history
from attest.custody.receipt import Receipt
from attest.custody.runtime import check_authorized
from attest.records import parse_record
from attest.sources.beacon import fetch_pulse
from attest.sources.endpoints import Endpoints
from attest.sources.github import fetch_history
from bootstrap import names
from bootstrap.call import Call
from bootstrap.errors import BadInput, SealrunError
from bootstrap.objects import write_files


def main(call: Call) -> None:
    files = read_folder(call.bundle)
    origin = Origin.read(files)
    registration = verify_registration(origin.objects, call.commit)  # C2, C3, C4
    _check_receipt(call, registration)  # C11
    try:
        read_timestamp(files, origin.objects, call.commit)
    except SealrunError as error:
        raise BadInput(error.problem, advice=f"Restore or remove {names.STATE}/{call.commit}.tsr.") from error

    endpoints = Endpoints.from_environment()
    (call.bundle / names.SERVICES).write_text(json.dumps(endpoints.describe(), indent=1))
    chain, authorization = registration.chain, registration.authorization
    replies = fetch_history(endpoints, chain.repository, chain.branch)
    _keep(call, names.GITHUB, replies)
    check_pushes(parse_history(replies), chain, authorization.delay)  # C5, C6, C7

    _keep(call, names.BEACON, fetch_pulse(endpoints, registration.protocol.beacon, authorization.pulse))
    # Replies that only need more time show here, where the run can wait and ask again.
    read_custody(read_folder(call.bundle), origin)


def _check_receipt(call: Call, registration: Registration) -> None:
    receipt = parse_record(Receipt, (call.work / names.RECEIPT).read_bytes(), names.RECEIPT)
    try:
        expected = parse_record(
            Receipt, (call.work / names.EXPECTED_RECEIPT).read_bytes(), names.EXPECTED_RECEIPT
        )
    except (FileNotFoundError, BadInput):
        expected = None  # It only serves to explain a mismatch.
    check_authorized(receipt, registration, expected)


def _keep(call: Call, folder: str, replies: dict[str, bytes]) -> None:
    shutil.rmtree(call.bundle / folder, ignore_errors=True)
    write_files(replies, call.bundle / folder)
