"""The image's contents as a CycloneDX bill of materials."""

from urllib.parse import quote

from pydantic import JsonValue

from attest.records import canonical
from bootstrap.image.lock import Input, Lock


def bill_of_materials(lock: Lock) -> bytes:
    """CycloneDX 1.6 JSON. It has no time or serial number, so one lock always gives the same bytes."""
    image: JsonValue = {
        "type": "container",
        "bom-ref": lock.image_id,
        "name": "sealrun",
        "version": lock.image_id,
        "hashes": [{"alg": "SHA-256", "content": lock.image_id.removeprefix("sha256:")}],
    }
    return canonical(
        {
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "version": 1,
            "metadata": {"component": image},
            "components": [_component(item) for item in sorted(lock.inputs)],
        }
    )


def _component(item: Input) -> JsonValue:
    return {
        "type": "library",
        "bom-ref": item.file_name,
        "name": item.name,
        "version": item.version,
        # CycloneDX's word for what takes part in the build and is absent from its result.
        "scope": "excluded" if item.kind == "builder" else "required",
        "purl": _package_url(item),
        "hashes": [{"alg": "SHA-256", "content": item.sha256}],
    }


def _package_url(item: Input) -> str:
    package = f"{quote(item.name)}@{quote(item.version)}"
    if item.kind == "wheel":
        return f"pkg:pypi/{package}?file_name={quote(item.file)}"
    form = "conda" if item.file.endswith(".conda") else "tar.bz2"
    build = item.file.removesuffix(f".{form}").rpartition("-")[2]
    subdir = item.file.partition("/")[0]
    return f"pkg:conda/{package}?build={quote(build)}&channel=conda-forge&subdir={subdir}&type={form}"
