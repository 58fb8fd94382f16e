"""`attest report`: a bundle as one self-contained HTML page."""

from attest.audit.report.destination import beside, check_destination
from attest.audit.report.page import write_report

__all__ = ["beside", "check_destination", "write_report"]
