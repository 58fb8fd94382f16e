"""The custody checks. They do no I/O: bytes go in, and a verified value comes out."""
