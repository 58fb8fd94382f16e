"""Inside a stage: `python launch.py CALL` runs one module of the exported source.

CALL is the JSON form of `bootstrap.call.Call`.
"""

import importlib
import sys
from pathlib import Path


def main() -> int:
    # First on the path, so that an installed copy of Sealrun is never loaded.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from bootstrap.call import Call, leave_error
    from bootstrap.errors import SealrunError, interrupted_by
    from bootstrap.imports import lasting_imports

    call = Call.from_json(sys.argv[1])
    try:
        with lasting_imports():
            stage = importlib.import_module(call.stage)
        stage.main(call)
    except SealrunError as error:
        return leave_error(error, call.work)
    except (OSError, MemoryError) as error:
        return leave_error(interrupted_by(error), call.work)
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
