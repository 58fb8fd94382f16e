"""Runs a command in a locked-down container, under podman or Docker."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bootstrap.errors import BadInput, CannotTell

ENGINES = ("podman", "docker")
ANSWER_SECONDS = 30
HARDENING = (
    "--rm",
    "--interactive",
    "--pull=never",
    "--read-only",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",  # SELinux would deny the mounts unless their files were relabelled.
    "--pids-limit=4096",
    "--log-driver=none",
    "--tmpfs=/tmp:rw,mode=1777",
)
BASE_ENVIRONMENT = {"HOME": "/tmp", "LANG": "C.UTF-8", "USER": "sealrun"}

# The container's first process. Its order comes on standard input, so the engine never sees a secret and
# adds no variable. It ends when that pipe closes, so no container outlives its caller. It shifts the
# command's exit code, so that the engine's own codes (1, 125 and up) are never taken for a verdict.
EXIT_CODES = range(10, 110)
SUPERVISOR = f"""
import json, os, subprocess, sys, threading
command, environment, data = json.loads(sys.stdin.buffer.readline())
threading.Thread(target=lambda: (os.read(0, 1), os._exit(130))).start()
try:
    environment.setdefault("PATH", os.environ["PATH"])
    code = subprocess.run(command, env=environment, input=bytes.fromhex(data)).returncode
except OSError as error:
    print(error, file=sys.stderr, flush=True)
    os._exit(127)
os._exit(128 - code if code < 0 else min({EXIT_CODES[0]} + code, {EXIT_CODES[-1]}))
"""


@dataclass(frozen=True)
class Mount:
    host: Path
    inside: str
    writable: bool = False

    def option(self) -> str:
        host = self.host.resolve()
        if not host.exists() or not str(host).isprintable():
            raise BadInput(
                f"{str(host)!r} cannot be mounted", advice="Use a path that exists and has no line break."
            )
        fields = ["type=bind", f"source={host}", f"target={self.inside}"]
        fields += [] if self.writable else ["readonly"]
        # Both engines read this option as one row of CSV.
        return "--mount=" + ",".join('"' + field.replace('"', '""') + '"' for field in fields)


@dataclass(frozen=True)
class Engine:
    name: str
    rootless: bool

    def ask(self, *arguments: str, timeout: float | None = None) -> str:
        """The output of one of the engine's own commands."""
        command = [self.name, *arguments]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout
            )
        except FileNotFoundError as error:
            raise CannotTell(f"{self.name} is not installed") from error
        except subprocess.TimeoutExpired as error:
            raise CannotTell(f"{self.name} does not answer") from error
        if done.returncode:
            # Behind a bar, since a stranger's Dockerfile may have printed it.
            said = "\n  | ".join((done.stdout + done.stderr).strip().splitlines()[-12:])
            raise CannotTell(f"`{self.name} {arguments[0]}` failed: {said}")
        return done.stdout.strip()

    def run(
        self,
        image: str,
        command: Sequence[str],
        *,
        mounts: Sequence[Mount],
        network: bool,
        environment: Mapping[str, str],
        stdin: bytes = b"",
        output: int | None = None,
    ) -> int:
        """Run `command` as the caller and return its exit code. `network` is the host's, or none at all.

        All that it prints goes to the descriptor `output`, if there is one.
        """
        options = [*HARDENING, *self._as_caller(), f"--network={'host' if network else 'none'}"]
        options += [mount.option() for mount in mounts]
        order = json.dumps([list(command), {**BASE_ENVIRONMENT, **environment}, stdin.hex()])
        line = [self.name, "run", *options, image, "python", "-I", "-S", "-c", SUPERVISOR]
        # In a session of its own the engine misses Ctrl-C, and so stays to remove the container.
        client = subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        )
        assert client.stdin
        try:
            with suppress(BrokenPipeError):
                client.stdin.write(order.encode() + b"\n")
                client.stdin.flush()
            client.wait()
        finally:
            with suppress(BrokenPipeError):
                client.stdin.close()
            status = client.wait()
        if status in EXIT_CODES:
            return EXIT_CODES.index(status)
        if status > 128:
            raise CannotTell(
                f"the container was killed by signal {status - 128}",
                advice="If memory ran out, free some or use fewer workers. Then run the command again.",
            )
        raise CannotTell(
            f"{self.name} could not run the container (status {status})",
            advice="Mend what it reports above, or choose the other engine with SEALRUN_ENGINE.",
        )

    def _as_caller(self) -> list[str]:
        user = f"--user={os.getuid()}:{os.getgid()}"
        if self.name == "podman":
            return [user, "--userns=keep-id"] if self.rootless else [user]
        # Rootless Docker maps the container's root to the caller.
        return ["--user=0:0"] if self.rootless else [user, "--userns=host"]


def find_engine() -> Engine:
    """The engine that SEALRUN_ENGINE names, or else the first one that answers."""
    chosen = os.environ.get("SEALRUN_ENGINE", "").strip().lower()
    if chosen and chosen not in ENGINES:
        raise BadInput("SEALRUN_ENGINE names no engine", expected=" or ".join(ENGINES), found=chosen)
    problems = []
    for name in [chosen] if chosen else ENGINES:
        engine = Engine(name, rootless=os.geteuid() != 0)
        try:
            engine.ask("ps", "--quiet", timeout=ANSWER_SECONDS)
            if name == "podman":
                return engine
            security = engine.ask("info", "--format={{.SecurityOptions}}", timeout=ANSWER_SECONDS)
            return Engine(name, rootless="name=rootless" in security)
        except CannotTell as error:
            problems.append(error.problem)
    raise CannotTell(
        "no container engine answers",
        found="; ".join(problems),
        advice="Install podman, or start Docker and give your user access to it.",
    )
