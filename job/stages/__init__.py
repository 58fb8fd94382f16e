"""The job's stages. Each module's `main` runs in the image, started by `bootstrap/launch.py`."""

from job.determinism import pin_process, require_supported_cpu

# Here, because it must precede every stage's import of numpy.
require_supported_cpu()
pin_process()
