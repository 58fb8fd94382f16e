"""How much Fisher information a rule's cells retain, with an error bar. See docs/retention.md."""

from job.studies.retention.estimator import estimate
from job.studies.retention.fitting import Fit, fit
from job.studies.retention.result import Estimate
from job.studies.retention.rule import Rule
from job.studies.retention.status import Status

__all__ = ["Estimate", "Fit", "Rule", "Status", "estimate", "fit"]
