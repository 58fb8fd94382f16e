"""Takes the runtime receipt of this process."""

import os
import platform
import re
import shutil
import ssl
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from attest.custody.receipt import ImagePart, Program, Python, Receipt, Torch
from job.determinism import pin_torch, steers_arithmetic
from job.receipt.files import fingerprint, image_files, in_use, installed, python_files
from job.receipt.host import describe_host, describe_system
from job.receipt.native import link_maps, loaded_libraries, preload

__all__ = ["loaded_libraries", "take_receipt"]

_ALSO_RELEVANT = re.compile(r"(CUBLAS|CUDA|CUDNN|LD|MALLOC|MPS|NVIDIA)_.*")
_SECRET = re.compile(r"AUTH|CREDENTIAL|KEY|PASS|SECRET|TOKEN")


def take_receipt(image_id: str | None) -> Receipt:
    """Call this once the studies are imported, and again after they ran. Every file is read each time."""
    _settle()
    loaded = loaded_libraries()
    files = image_files() if image_id else python_files()
    # The loaded libraries are few and large, so another core can hash them without holding the interpreter.
    with ThreadPoolExecutor(1) as helper:
        large = helper.map(fingerprint, loaded)
        links = link_maps(files, loaded)
        providers = {path for needs in links.values() for path in needs.values() if path}
        hashes = {path: fingerprint(path) for path in {*files, *providers} - loaded}
        hashes |= zip(loaded, large, strict=True)
    name = str if image_id else _without_install_folder()
    packages = installed() if image_id else in_use()
    image = ImagePart(
        id=image_id,
        python=_python(name),
        openssl=_openssl(name),
        torch=_torch(),
        packages={package: packages[package].version for package in sorted(packages)},
        environment=_relevant_variables(),
        loaded={name(path): hashes[path] for path in sorted(loaded)},
        link_maps={
            name(path): {library: provider and name(provider) for library, provider in needs.items()}
            for path, needs in links.items()
        },
        files={name(path): digest for path, digest in sorted(hashes.items())},
    )
    return Receipt(image=image, host=describe_host(loaded), recorded=describe_system())


@cache
def _settle() -> None:
    """Only the first receipt prepares the process, so that the second shows what a study changed."""
    if "torch" in sys.modules:
        pin_torch()
    preload(python_files())


def _without_install_folder() -> Callable[[str], str]:
    """On a host, the folders of Python and its environment would give away a user's name."""
    labels = {sys.prefix: "$VENV", sys.base_prefix: "$PYTHON"}
    labels |= {os.path.realpath(folder): label for folder, label in labels.items()}
    start = re.compile("^(?:" + "|".join(map(re.escape, sorted(labels, key=len, reverse=True))) + ")(?=/)")
    return lambda path: start.sub(lambda match: labels[match[0]], path)


def _python(name: Callable[[str], str]) -> Python:
    executable = os.path.realpath(sys.executable)
    return Python(
        executable=name(executable),
        sha256=fingerprint(executable),
        version=sys.version,
        implementation=platform.python_implementation(),
        optimize=sys.flags.optimize,
        openssl_library=ssl.OPENSSL_VERSION,
        c_library=" ".join(platform.libc_ver()),
    )


def _openssl(name: Callable[[str], str]) -> Program | None:
    found = shutil.which("openssl", path=f"{Path(sys.base_prefix, 'bin')}:{os.defpath}")
    if not found:
        return None
    executable = os.path.realpath(found)
    answer = subprocess.run([executable, "version"], capture_output=True, text=True, env={})
    return Program(executable=name(executable), sha256=fingerprint(executable), version=answer.stdout.strip())


def _torch() -> Torch | None:
    if not (torch := sys.modules.get("torch")):
        return None
    return Torch(
        version=str(torch.__version__),
        default_dtype=str(torch.get_default_dtype()),
        threads=torch.get_num_threads(),
        interop_threads=torch.get_num_interop_threads(),
        deterministic_algorithms=torch.are_deterministic_algorithms_enabled(),
        warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
        float32_matmul_precision=torch.get_float32_matmul_precision(),
    )


def _relevant_variables() -> dict[str, str]:
    return {
        variable: value
        for variable, value in sorted(os.environ.items())
        if (steers_arithmetic(variable) or _ALSO_RELEVANT.fullmatch(variable))
        and not _SECRET.search(variable)
    }
