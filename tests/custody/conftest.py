from tests.support.outside import services, stage

__all__ = ["services", "stage"]
