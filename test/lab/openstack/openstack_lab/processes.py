"""Starting and stopping the lab's processes, which outlive the command that starts them."""

import contextlib
import functools
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

from .files import write
from .settings import OVN_FOLDER

START_TIMEOUT = 300  # seconds


def package_root() -> str:
    """Where Debian's packages are unpacked."""
    return os.environ["OUTRIGGER_LAB_PACKAGES"]


@functools.cache
def environment() -> dict[str, str]:
    """Inherits nothing, so that no proxy or real cloud login reaches a service."""
    root, here = package_root(), os.getcwd()
    libraries = [
        folder
        for folder, _, files in os.walk(f"{root}/usr/lib")
        if "python3" not in os.path.relpath(folder, root) and any(".so." in name for name in files)
    ]
    return {
        "PATH": ":".join(filter(None, [f"{root}/usr/bin", "/usr/bin", "/bin", OVN_FOLDER])),
        "HOME": f"{here}/state",
        "LANG": "C.UTF-8",
        "OUTRIGGER_LAB_OVN": OVN_FOLDER,
        "EVENTLET_NO_GREENDNS": "yes",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONWARNINGS": "ignore",
        "PYTHONPATH": f"{root}/usr/lib/python3/dist-packages:{here}/plugins:{Path(__file__).parents[1]}",
        "LD_LIBRARY_PATH": ":".join(sorted(libraries)),
        "OS_CLIENT_CONFIG_FILE": f"{here}/clouds.yaml",
        **{f"OS_{name}_CONFIG_DIR": f"{here}/etc" for name in ("KEYSTONE", "PLACEMENT", "GLANCE")},
    }


def python_module(module: str, *arguments: str) -> list[str]:
    """The command line that runs one of this package's modules."""
    return [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments]


def identity(pid: int) -> str | None:
    """Pid plus start time, so that a recycled pid is never taken for ours. None if gone."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else f"{pid} {fields[19]}"


def running(name: str) -> int | None:
    """The pid of the named process, if it is alive."""
    record = Path(f"run/{name}.pid")
    saved = record.read_text() if record.exists() else ""
    if not saved:
        return None
    pid = int(saved.split()[0])
    return pid if identity(pid) == saved else None


def start(name: str, argv: list[str]) -> None:
    if running(name):
        return
    with open(f"log/{name}.log", "a") as log:
        child = subprocess.Popen(
            argv, env=environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    write(f"run/{name}.pid", identity(child.pid) or "")


def stop(names: Collection[str], grace: float) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for pid in filter(None, map(running, names)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, ending)
        deadline = time.monotonic() + grace
        while any(map(running, names)) and time.monotonic() < deadline:
            time.sleep(0.1)


def wait_until_listening(name: str, family: socket.AddressFamily, address: str | tuple[str, int]) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while running(name) and time.monotonic() < deadline:
        with socket.socket(family) as probe:
            if probe.connect_ex(address) == 0:
                return
        time.sleep(0.1)
    fail(f"{name} did not start", f"log/{name}.log")


def fail(message: str, log: str) -> NoReturn:
    """Quotes the log, because a test run's folder is deleted before anyone can open it."""
    ending = "\n".join(Path(log).read_text(errors="replace").splitlines()[-30:])
    sys.exit(f"{message}; {log} ends:\n{ending}")
