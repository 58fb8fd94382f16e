import pytest

from job.studies.qfcr.plan import RecoveryPlan
from job.studies.qfcr.study import FaultRecovery
from job.study import Seed


@pytest.fixture(scope="session")
def pilot():
    return FaultRecovery(RecoveryPlan(), Seed("efc-identifiable-pilot-v1"))
