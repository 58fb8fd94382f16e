"""Writes the image's one layer. It runs in the builder, and any edit here changes the image ID."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WHEELS = Path("/wheels")
LAYER = Path("/out/layer.tar")
ROOT = Path("/tmp/root")
PREFIX = Path(sys.prefix)
SITE = Path(sysconfig.get_path("purelib"))
SYSROOT = PREFIX / "x86_64-conda-linux-gnu/sysroot"

FROM_CONDA = (
    "bin/openssl",
    "bin/python*",
    "lib/*.so.*",
    "lib/ossl-modules",
    "lib/python3.??",
    "share/zoneinfo",
    "ssl",
)
UNUSED_FROM_CONDA = (
    "__pycache__",
    "*-config",
    "config-3.*",
    "libpython*",
    "ensurepip",
    "idlelib",
    "test",
    "tkinter",
    "turtledemo",
    "_*test*.so",
    "_tkinter.*",
    "_xx*.so",
    "xx*.so",
)
UNUSED_FROM_WHEELS = (
    *(f"{name}/**/tests" for name in ("mpmath", "networkx", "numpy", "pandas", "scipy", "sklearn", "sympy")),
    "torch/bin/[!t]*",
    "torch/bin/t[!o]*",  # Importing torch looks for torch_shm_manager.
    "torch/include",
    "torch/lib/*test.so",
    "torch/test",
    "**/__pycache__",
)
# Large and seldom imported, so Python compiles them when it needs them.
WITHOUT_BYTECODE = ("networkx", "pygments/lexers", "setuptools", "torch/_inductor", "torch/testing/_internal")
# Manylinux wheels expect these where the loader looks by default.
SYSTEM_LIBRARIES = ("libgcc_s.so.1", "libgomp.so.1", "libstdc++.so.6", "libz.so.1")
# Bytecode can depend on what a process compiled before, so the batches do not depend on the machine.
BATCHES = 8


def inside(path: Path | str) -> Path:
    return ROOT / Path(path).relative_to("/")


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(*UNUSED_FROM_CONDA))
    else:
        shutil.copy(source, target, follow_symlinks=False)


def add_python() -> None:
    for pattern in FROM_CONDA:
        for path in PREFIX.glob(pattern):
            if not any(map(path.match, UNUSED_FROM_CONDA)):
                copy(path, inside(path))


def add_c_library() -> None:
    for path in (SYSROOT / "lib64").glob("*.so.[0-9]"):
        copy(path.resolve(), inside("/usr/lib64") / path.name)
    for name in SYSTEM_LIBRARIES:
        (inside("/usr/lib64") / name).symlink_to(PREFIX / "lib" / name)
    inside("/lib64").symlink_to("usr/lib64")
    copy(SYSROOT / "usr/lib/locale/C.utf8", inside("/usr/lib/locale/C.utf8"))
    inside("/etc").mkdir()
    inside("/etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    inside("/tmp").mkdir()


def add_wheels() -> None:
    """Unzip them, because an installer would write its own paths and times."""
    site = inside(SITE)
    for wheel in sorted(WHEELS.iterdir()):
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                Path(archive.extract(member, site)).chmod(0o755 if is_executable(member) else 0o644)
    for data in sorted(site.glob("*-*.data")):
        for library in sorted(data.glob("p*lib")):
            shutil.copytree(library, site, dirs_exist_ok=True)
        shutil.rmtree(data)
    for pattern in UNUSED_FROM_WHEELS:
        for path in sorted(site.glob(pattern), reverse=True):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)


def is_executable(member: zipfile.ZipInfo) -> bool:
    return member.is_dir() or bool(member.external_attr >> 16 & 0o100)


def compile_batch(sources: list[str]) -> None:
    command = [sys.executable, "-B", "-Wignore", "-m", "compileall", "-qq", "-i", "-"]
    command += ["--invalidation-mode=unchecked-hash", "-s", str(ROOT), "-p", "/"]
    done = subprocess.run(command, input="\n".join(sources), text=True, env={"PYTHONHASHSEED": "0"})
    # Status 1 means that a file is not valid Python, as some templates and examples are not.
    if done.returncode not in (0, 1):
        raise SystemExit(f"compiling bytecode ended with status {done.returncode}")


def compile_bytecode() -> None:
    skipped = tuple(f"{inside(SITE) / name}/" for name in WITHOUT_BYTECODE)
    sources = sorted(path for path in map(str, ROOT.rglob("*.py")) if not path.startswith(skipped))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(compile_batch, [sources[start::BATCHES] for start in range(BATCHES)]))


def write_layer() -> None:
    """Sorted entries, owned by root, dated 1970, with only the executable bit taken from the file."""
    with tarfile.open(LAYER, "w", format=tarfile.GNU_FORMAT) as layer:
        for path in sorted(ROOT.rglob("*")):
            entry = tarfile.TarInfo(str(path.relative_to(ROOT)))
            status = path.lstat()
            entry.mode = 0o1777 if entry.name == "tmp" else 0o755 if status.st_mode & 0o100 else 0o644
            if path.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
                layer.addfile(entry)
            elif path.is_dir():
                entry.type = tarfile.DIRTYPE
                layer.addfile(entry)
            else:
                entry.size = status.st_size
                with path.open("rb") as content:
                    layer.addfile(entry, content)


if __name__ == "__main__":
    add_python()
    add_c_library()
    add_wheels()
    compile_bytecode()
    write_layer()
