"""The runtime receipt: what a run ran on, and the digest that an authorization commits to."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from attest.records import Record, Sha256, canonical, sha256

ImageId = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]


class Program(Record):
    executable: str
    sha256: Sha256
    version: str


class Python(Program):
    implementation: str
    optimize: int
    openssl_library: str
    c_library: str


class Torch(Record):
    version: str
    default_dtype: str
    threads: int
    interop_threads: int
    deterministic_algorithms: bool
    warn_only: bool
    float32_matmul_precision: str


class ImagePart(Record):
    """The software. A replay must match it."""

    id: ImageId | None
    """None under the process runner, which has no image."""
    python: Python
    openssl: Program | None
    torch: Torch | None
    """None unless a study imports torch."""
    packages: dict[str, str]
    environment: dict[str, str]
    loaded: dict[str, Sha256]
    """Every native file that the process has mapped for execution."""
    link_maps: dict[str, dict[str, str | None]]
    """For each native file, where each library that it needs is found."""
    files: dict[str, str]
    """Each file's SHA-256, or `-> TARGET` for a symbolic link."""


class HostPart(Record):
    """The machine. A replay shows it, and need not match it."""

    system: str
    machine: str
    processor: dict[str, str]
    caches: tuple[str, ...]
    features: tuple[str, ...]
    dispatch: dict[str, str]
    """The instruction set that each numerical library has chosen."""


class RecordedPart(Record):
    """What a system update changes. It is recorded only, so that an update cannot cost the attempt."""

    kernel: str
    microcode: str
    kernel_cpu_flags: tuple[str, ...]


class Receipt(Record):
    version: Literal[1] = 1
    image: ImagePart
    host: HostPart
    recorded: RecordedPart

    def digest(self, include_host: bool) -> str:
        """The SHA-256 of the canonical JSON of what is authorized."""
        parts = {"version", "image", "host"} if include_host else {"version", "image"}
        return sha256(canonical(self.model_dump(mode="json", include=parts)))
