"""Runs one function of this package with pinned arithmetic: `MODULE.FUNCTION JSON_ARGUMENTS`."""

import importlib
import json
import sys
from dataclasses import asdict

from job.determinism import pin_process

if __name__ == "__main__":
    pin_process()
    module, _, function = sys.argv[1].partition(".")
    if usage := getattr(importlib.import_module(f"benchmarks.{module}"), function)(*json.loads(sys.argv[2])):
        print(json.dumps(asdict(usage)))
