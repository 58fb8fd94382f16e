"""Typed records, and the one strict way in which JSON is read and hashed."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, NoReturn, TypeVar

import rfc8785
from pydantic import BaseModel, ConfigDict, JsonValue, StringConstraints, ValidationError

from bootstrap.errors import BadInput

CommitId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Files = Mapping[str, bytes]
"""Exact bytes, by relative path."""

MAX_PROBLEMS_SHOWN = 5

Model = TypeVar("Model", bound=BaseModel)


class Record(BaseModel):
    """An immutable value that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical(value: BaseModel | JsonValue) -> bytes:
    """The RFC 8785 bytes of a record or a JSON value."""
    try:
        return rfc8785.dumps(value.model_dump(mode="json") if isinstance(value, BaseModel) else value)
    except (rfc8785.CanonicalizationError, UnicodeError, RecursionError) as error:
        raise BadInput(f"a value has no canonical JSON form: {error}") from error


def readable(record: BaseModel) -> bytes:
    """A record as indented JSON, for files that people open."""
    return record.model_dump_json(indent=1).encode() + b"\n"


def parse_json(data: bytes, name: str) -> JsonValue:
    """Read UTF-8 JSON. Repeated keys are refused, because two readers could disagree on them."""
    try:
        value: JsonValue = json.loads(data.decode(), object_pairs_hook=_unique, parse_constant=_no_constant)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}") from error
    return value


def parse_record(model: type[Model], data: bytes, name: str) -> Model:
    return validate(model, parse_json(data, name), name)


def validate(model: type[Model], value: object, name: str) -> Model:
    """Build a model from parsed data, or say which fields of `name` are wrong."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'top level'}: {problem['msg']}"
            for problem in error.errors()[:MAX_PROBLEMS_SHOWN]
        ]
        raise BadInput(f"{name} is not as expected: {'; '.join(problems)}") from error


def _unique(pairs: list[tuple[str, JsonValue]]) -> dict[str, JsonValue]:
    members: dict[str, JsonValue] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} is repeated")
        members[key] = value
    return members


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")
