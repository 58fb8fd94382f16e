"""The official run, with no network: receipt, custody checks, seeds, studies, and the receipt again."""

from attest.bundle.contents import Origin, read_custody
from attest.bundle.files import read_folder
from attest.bundle.results import RESULT_FILE
from attest.bundle.run import Report
from attest.custody.runtime import check_authorized
from attest.records import readable
from bootstrap import names
from bootstrap.call import Call
from job.laboratory import Laboratory


def main(call: Call) -> None:
    laboratory = Laboratory(call)  # loads the studies, takes the receipt, and makes C12
    files = read_folder(call.bundle)
    origin = Origin.read(files)
    custody = read_custody(files, origin)  # C2 to C10
    check_authorized(laboratory.receipt, custody.registration)  # C11

    laboratory.run(custody.seeds)  # C13, and then C11 and C12 again

    results = {
        name: (call.bundle / names.STUDIES / name / RESULT_FILE).read_bytes() for name in custody.seeds
    }
    report = Report.bind(origin.start, custody, results, laboratory.closure)
    (call.bundle / names.REPORT).write_bytes(readable(report))
