"""The stages that load no study. Each module's `main` runs in the image, started by `bootstrap/launch.py`."""
