"""What a study asks of the image, held against what a lock or a wheel provides."""

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from attest.image.fetch import python_version
from bootstrap.errors import BadInput
from bootstrap.image.lock import Lock, normalized


def parse_requirement(text: str) -> Requirement:
    advice = 'Write a name from PyPI, with versions if you like, such as "scikit-learn>=1.5".'
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise BadInput(f"{text!r} is not a requirement", advice=advice) from error
    if requirement.url:
        raise BadInput(f"{text!r} names an address, from which no auditor would fetch", advice=advice)
    return requirement


def applies(requirement: Requirement, python: str, extras: Iterable[str] = ()) -> bool:
    """Whether a requirement's marker holds in the image, whatever the host is."""
    image = {
        "implementation_name": "cpython",
        "implementation_version": python,
        "os_name": "posix",
        "platform_machine": "x86_64",
        "platform_python_implementation": "CPython",
        "platform_system": "Linux",
        "python_full_version": python,
        "python_version": python.rpartition(".")[0],
        "sys_platform": "linux",
    }
    marker = requirement.marker
    return not marker or any(marker.evaluate({**image, "extra": extra}) for extra in ("", *extras))


def is_met(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(normalized(requirement.name))
    return version is not None and requirement.specifier.contains(version, prereleases=True)


def uncovered(lock: Lock, requirements: Sequence[str]) -> list[str]:
    """The requirements for which the lock has no wheel of a fitting version."""
    python, versions = python_version(lock.inputs), lock.wheels()
    parsed = {text: parse_requirement(text) for text in requirements}
    return [
        text for text, needed in parsed.items() if applies(needed, python) and not is_met(needed, versions)
    ]


def dependencies(wheel: Path, python: str, extras: Iterable[str]) -> list[Requirement]:
    with zipfile.ZipFile(wheel) as archive:
        name = min((name for name in archive.namelist() if name.endswith(".dist-info/METADATA")), key=_depth)
        declared = BytesHeaderParser().parsebytes(archive.read(name)).get_all("Requires-Dist", [])
    return [needed for needed in map(Requirement, declared) if applies(needed, python, extras)]


def _depth(name: str) -> int:
    """A wheel can hold the metadata of packages that it vendors, below its own."""
    return name.count("/")
