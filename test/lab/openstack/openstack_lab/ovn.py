"""What changes when OVN carries the packets. Without OVN, none of this has an effect."""

import os

from . import processes
from .files import Sections
from .settings import OVN_FOLDER

DRIVER_AGENT = "octavia-driver-agent"
DATABASES = {f"ovn_{name}_connection": f"unix:{OVN_FOLDER}/{name}.sock" for name in ("nb", "sb")}


def neutron_settings() -> Sections:
    if not OVN_FOLDER:
        return {}
    workers = dict(api_workers=1, rpc_workers=0, rpc_state_report_workers=0)
    return {
        "DEFAULT": dict(workers, service_plugins="ovn-router", bind_host="127.0.0.1"),
        "ml2": dict(mechanism_drivers="ovn", type_drivers="flat,geneve", tenant_network_types="geneve"),
        "ml2_type_geneve": dict(vni_ranges="1:1000", max_header_size=38),
        # OVN's health checks come from a network's metadata port.
        "ovn": dict(DATABASES, ovn_metadata_enabled=True),
    }


def octavia_settings() -> Sections:
    if not OVN_FOLDER:
        return {}
    return {
        "api_settings": dict(enabled_provider_drivers="amphora:carries nothing,ovn:carries packets"),
        "driver_agent": dict(enabled_provider_agents="ovn"),
        "ovn": dict(DATABASES),
    }


def uplink() -> dict[str, object]:
    """The fields that put a network on the bridge which the data plane's switch calls `uplink`."""
    return {"provider:network_type": "flat", "provider:physical_network": "uplink"} if OVN_FOLDER else {}


def start_driver_agent() -> None:
    """The provider reports through this agent's sockets, and looks for them in one place whatever Octavia is told."""
    if not OVN_FOLDER:
        return
    os.makedirs("/run/octavia", exist_ok=True)  # the data plane has a /run of its own
    arguments = ["octavia.cmd.driver_agent", "--config-file", "etc/octavia.conf"]
    processes.start(DRIVER_AGENT, processes.python_module("services.manage", *arguments))
