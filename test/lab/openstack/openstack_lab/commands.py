"""The lab's commands. Each can be repeated safely."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from . import database, ovn, processes, seed
from .client_files import write_client_files
from .config import configure
from .files import write
from .settings import PASSWORD, REGION, SERVICES, Urls


def up(folder: str) -> None:
    """Creates a lab in an empty folder, or resumes the one that is there."""
    began = time.monotonic()
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    lab = load_or_plan()
    urls = lab["urls"]
    require_free_ports(urls)
    save(lab)
    for subfolder in ("db", "log", "run", "state/fernet", "state/credential", "state/staging"):
        os.makedirs(subfolder, 0o700, exist_ok=True)
    configure(urls)
    create_amphora_authority()
    database.start_mariadb()
    database.prepare_schemas(urls)

    is_new = "ids" not in lab
    launch(urls, "keystone", "neutron", "placement", "glance")
    if is_new:
        seed.seed_catalog(urls)
    ovn.start_driver_agent()
    launch(urls, "octavia", "nova")  # these need the catalog and the other services while they start
    if is_new:
        tenants = seed.seed_tenants(urls)
        seed.lift_quotas(urls, tenants["project"])
        lab["ids"] = tenants | seed.seed_networks(urls) | seed.seed_compute(urls)
        save(lab)
    write_client_files(urls, lab["ids"])
    print(f"lab: OpenStack is up after {time.monotonic() - began:.0f} s at {urls['keystone']}/v3, in {os.getcwd()}")


def down(folder: str) -> None:
    """Stops the lab and keeps its data."""
    if not os.path.isdir(folder):
        return
    os.chdir(folder)
    processes.stop([*SERVICES, ovn.DRIVER_AGENT], grace=2)
    processes.stop(["mariadb"], grace=30)  # the only one that holds state


def cli(folder: str, arguments: list[str]) -> NoReturn:
    """Becomes the `openstack` client."""
    callers_folder = os.getcwd()
    os.chdir(folder)
    env = dict(processes.environment(), OS_CLOUD=os.environ.get("OS_CLOUD", "lab"))
    os.chdir(callers_folder)
    os.execve(sys.executable, [sys.executable, f"{processes.package_root()}/usr/bin/openstack", *arguments], env)


def load_or_plan() -> dict[str, Any]:
    if os.path.exists("lab.json"):
        return json.loads(Path("lab.json").read_text())
    if os.listdir("."):
        sys.exit(f"{os.getcwd()} is neither empty nor a lab")
    first_port = int(os.environ.get("OUTRIGGER_LAB_PORT") or 22000)
    urls = {name: f"http://127.0.0.1:{first_port + offset}" for offset, name in enumerate(SERVICES)}
    return {"urls": urls, "region": REGION, "password": PASSWORD}


def save(lab: dict[str, Any]) -> None:
    write("lab.json", json.dumps(lab, indent=2) + "\n")


def port_of(url: str) -> int:
    return int(url.rsplit(":", 1)[1])


def require_free_ports(urls: Urls) -> None:
    for name, url in urls.items():
        if processes.running(name):
            continue
        try:
            socket.create_server(("127.0.0.1", port_of(url))).close()
        except OSError:
            sys.exit(f"port {port_of(url)} ({name}) is taken: free it, or give a new lab another OUTRIGGER_LAB_PORT")


def create_amphora_authority() -> None:
    """Octavia signs a certificate for every amphora."""
    if os.path.exists("state/ca.pem"):
        return
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=lab -config /dev/null"
    files = ["-keyout", "state/ca.key", "-out", "state/ca.pem"]
    subprocess.run([*request.split(), *files], env=processes.environment(), check=True, capture_output=True)


def launch(urls: Urls, *names: str) -> None:
    for name in names:
        processes.start(name, processes.python_module("services", name, str(port_of(urls[name]))))
    for name in names:
        processes.wait_until_listening(name, socket.AF_INET, ("127.0.0.1", port_of(urls[name])))
