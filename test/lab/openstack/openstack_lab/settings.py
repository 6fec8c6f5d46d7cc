"""What every part of the lab agrees on."""

import os

# The folder with OVN's sockets. With it, networks and load balancers carry packets.
OVN_FOLDER = os.environ.get("OUTRIGGER_LAB_OVN", "")

PASSWORD = "lab-password"
REGION = "RegionOne"
DB_SOCKET = "db/db.sock"  # relative, so that a long folder name cannot overflow a socket path

# name: (catalog type, path in the catalog). The position is the port's offset.
SERVICES = {
    "keystone": ("identity", "/v3"),
    "neutron": ("network", ""),
    "octavia": ("load-balancer", ""),
    "nova": ("compute", "/v2.1"),
    "placement": ("placement", ""),
    "glance": ("image", ""),
}

Urls = dict[str, str]  # by service name, without a version
Ids = dict[str, str]
