"""Where the outside services are. These addresses come from the caller, never from a bundle."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from bootstrap.errors import BadInput

URL_VARIABLES = {
    "github_api": "SEALRUN_GITHUB_API",
    "github_url": "SEALRUN_GITHUB_URL",
    "nist_url": "SEALRUN_NIST_URL",
    "drand_url": "SEALRUN_DRAND_URL",
    "tsa_url": "SEALRUN_TSA_URL",
}
CA_VARIABLE = "SEALRUN_CA_BUNDLE"
TOKEN_VARIABLE = "GITHUB_TOKEN"


def without_secrets(url: str) -> str:
    """The URL with no user name, password, query or fragment."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass(frozen=True, repr=False)
class Endpoints:
    github_api: str = "https://api.github.com"
    github_url: str = "https://github.com"
    nist_url: str = "https://beacon.nist.gov/beacon/2.0"
    drand_url: str = "https://api.drand.sh"
    # Plain HTTP is usual for timestamps: the request is a hash, and the reply is signed.
    tsa_url: str = "http://ts.ssl.com"
    ca_bundle: Path | None = None
    github_token: str | None = None

    def __post_init__(self) -> None:
        # Neither message repeats the value, which may hold a secret.
        for name, variable in URL_VARIABLES.items():
            if not _is_web_address(getattr(self, name)):
                raise BadInput(
                    f"{variable} is not an http:// or https:// address", advice="Correct it, or unset it."
                )
        if self.github_token and not re.fullmatch(r"[!-~]+", self.github_token):
            raise BadInput(
                f"{TOKEN_VARIABLE} holds a space or a character that no token has",
                advice="Copy the token again, or unset it.",
            )

    def __repr__(self) -> str:
        return f"Endpoints({self.describe()})"

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        def read(variable: str) -> str:
            return environment.get(variable, "").strip()

        urls = {
            name: read(variable).rstrip("/") for name, variable in URL_VARIABLES.items() if read(variable)
        }
        return cls(
            **urls,
            ca_bundle=Path(read(CA_VARIABLE)).absolute() if read(CA_VARIABLE) else None,
            github_token=read(TOKEN_VARIABLE) or None,
        )

    def as_environment(self) -> dict[str, str]:
        """The variables that give a child process these endpoints. They include the token."""
        values = {variable: getattr(self, name) for name, variable in URL_VARIABLES.items()}
        values |= {CA_VARIABLE: self.ca_bundle, TOKEN_VARIABLE: self.github_token}
        return {variable: str(value) for variable, value in values.items() if value}

    def describe(self) -> dict[str, str]:
        """The addresses in a form that is safe to publish."""
        return {name: without_secrets(getattr(self, name)) for name in URL_VARIABLES}


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
