"""What a new lab holds. Every step can be repeated, so an interrupted start can be resumed."""

from . import ovn
from .session import Session
from .settings import PASSWORD, REGION, SERVICES, Ids, Urls


def seed_catalog(urls: Urls) -> None:
    admin = Session(urls, "admin")
    for name, (kind, path) in SERVICES.items():
        if name == "keystone":  # its bootstrap did this
            continue
        service = admin.ensure("keystone", "/v3/services", dict(type=kind), name=name)
        for interface in ("public", "internal"):
            endpoint = dict(service_id=service, interface=interface)
            admin.ensure("keystone", "/v3/endpoints", endpoint, url=urls[name] + path, region_id=REGION)


def seed_tenants(urls: Urls) -> Ids:
    admin = Session(urls, "admin")
    roles = [admin.ensure("keystone", "/v3/roles", dict(name=role)) for role in ("member", "load-balancer_member")]

    def tenant(name: str) -> tuple[str, str]:
        project = admin.ensure("keystone", "/v3/projects", dict(name=name), domain_id="default")
        user = admin.ensure("keystone", "/v3/users", dict(name=name), password=PASSWORD)
        for role in roles:
            admin.call("PUT", "keystone", f"/v3/projects/{project}/users/{user}/roles/{role}")
        return project, user

    project, user = tenant("lab")
    other_project, other_user = tenant("other")
    auditor = admin.ensure("keystone", "/v3/users", dict(name="auditor"), password=PASSWORD)
    for name in ("reader", "load-balancer_observer"):
        role = admin.ensure("keystone", "/v3/roles", dict(name=name))
        admin.call("PUT", "keystone", f"/v3/projects/{project}/users/{auditor}/roles/{role}")
    credentials = f"/v3/users/{user}/application_credentials"
    credential = Session(urls, "lab").ensure("keystone", credentials, dict(name="lab"), secret=PASSWORD)
    return dict(
        project=project, user=user, otherProject=other_project, otherUser=other_user, applicationCredential=credential
    )


def lift_quotas(urls: Urls, project: str) -> None:
    """Neutron's only: Nova's are lifted in its configuration, and Octavia has none by default."""
    admin = Session(urls, "admin")
    admin_project = admin.ensure("keystone", "/v3/projects", dict(name="admin"))  # owns Octavia's ports and groups
    unlimited = dict.fromkeys(["port", "floatingip", "security_group", "security_group_rule"], -1)
    for owner in (admin_project, project):
        admin.call("PUT", "neutron", f"/v2.0/quotas/{owner}", {"quota": unlimited})


def seed_networks(urls: Urls) -> Ids:
    admin, lab = Session(urls, "admin"), Session(urls, "lab")
    public = admin.ensure("neutron", "/v2.0/networks", {"name": "public", "router:external": True}, **ovn.uplink())
    admin.ensure(
        "neutron",
        "/v2.0/subnets",
        dict(name="public"),
        network_id=public,
        ip_version=4,
        cidr="198.18.0.0/20",
        enable_dhcp=False,
    )
    network = lab.ensure("neutron", "/v2.0/networks", dict(name="nodes"))
    subnet = lab.ensure(
        "neutron", "/v2.0/subnets", dict(name="nodes"), network_id=network, ip_version=4, cidr="10.0.0.0/20"
    )
    router = lab.ensure("neutron", "/v2.0/routers", dict(name="router"), external_gateway_info=dict(network_id=public))
    if not lab.call("GET", "neutron", f"/v2.0/ports?device_id={router}&network_id={network}")["ports"]:
        lab.call("PUT", "neutron", f"/v2.0/routers/{router}/add_router_interface", dict(subnet_id=subnet))
    return dict(externalNetwork=public, network=network, subnet=subnet, router=router)


def seed_compute(urls: Urls) -> Ids:
    admin = Session(urls, "admin")
    flavor = admin.ensure("nova", "/v2.1/flavors", dict(name="small"), ram=512, vcpus=1, disk=1)
    blank = dict(name="blank", visibility="public", disk_format="raw", container_format="bare")
    images = admin.call("GET", "glance", "/v2/images?name=blank")["images"]
    image = images[0] if images else admin.call("POST", "glance", "/v2/images", blank)
    if image["status"] == "queued":
        admin.call("PUT", "glance", f"/v2/images/{image['id']}/file", bytes(1024))
    return dict(flavor=flavor, image=image["id"])
