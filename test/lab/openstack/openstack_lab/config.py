"""The services' configuration files."""

import os

from . import ovn
from .database import database_url
from .files import Sections, write, write_ini
from .settings import PASSWORD, REGION, Urls


def configure(urls: Urls) -> None:
    for configure_service in (keystone, neutron, octavia, placement, glance, nova):
        configure_service(urls)


def admin_login(urls: Urls) -> dict[str, object]:
    return dict(
        auth_type="password",
        auth_url=urls["keystone"] + "/v3",
        username="admin",
        password=PASSWORD,
        project_name="admin",
        user_domain_id="default",
        project_domain_id="default",
    )


def admin_client(urls: Urls) -> dict[str, object]:
    return dict(admin_login(urls), region_name=REGION)


def common(name: str, urls: Urls) -> Sections:
    state = os.path.abspath("state")
    return {
        "DEFAULT": dict(transport_url="fake:/", host="lab", state_path=state),
        "database": dict(connection=database_url(name), max_pool_size=20),
        "oslo_concurrency": dict(lock_path=state),
        "oslo_messaging_notifications": dict(driver="noop"),
        "keystone_authtoken": dict(
            admin_client(urls),
            www_authenticate_uri=urls["keystone"],
            interface="public",
            token_cache_time=10,
            service_token_roles_required=True,
            service_token_roles="admin",
        ),
    }


def write_paste(name: str, pipelines: Sections, apps: dict[str, str], filters: dict[str, str]) -> str:
    """Writes a service's WSGI pipeline, and returns the file's path."""
    path = os.path.abspath(f"etc/{name}-paste.ini")
    filters = dict(filters, auth="keystonemiddleware.auth_token:filter_factory")
    write_ini(
        path,
        pipelines,
        {f"app:{app}": {"paste.app_factory": factory} for app, factory in apps.items()},
        {f"filter:{step}": {"paste.filter_factory": factory} for step, factory in filters.items()},
    )
    return path


def keystone(urls: Urls) -> None:
    own = {
        "cache": dict(enabled=True, backend="oslo_cache.dict"),
        "identity": dict(password_hash_rounds=4),
        "token": dict(expiration=int(os.environ.get("OUTRIGGER_LAB_TOKEN_TTL") or 3600)),
        "fernet_tokens": dict(key_repository=os.path.abspath("state/fernet")),
        "fernet_receipts": dict(key_repository=os.path.abspath("state/fernet")),
        "credential": dict(key_repository=os.path.abspath("state/credential")),
    }
    write_ini("etc/keystone.conf", common("keystone", urls), own)


def neutron(urls: Urls) -> None:
    # Neutron finds ML2 drivers only through the entry points of a distribution on its path.
    write("plugins/lab.egg-info/PKG-INFO", "Metadata-Version: 1.0\nName: lab\nVersion: 0\n")
    write_ini(
        "plugins/lab.egg-info/entry_points.txt",
        {"neutron.ml2.mechanism_drivers": dict(lab="openstack_lab.services.neutron:BindEverything")},
    )
    paste = write_paste(
        "neutron",
        pipelines={
            "composite:neutron": {"use": "egg:Paste#urlmap", "/": "versions", "/v2.0": "v2"},
            "pipeline:v2": dict(pipeline="id errors auth context extensions api"),
        },
        apps=dict(versions="neutron.pecan_wsgi.app:versions_factory", api="neutron.api.v2.router:APIRouter.factory"),
        filters=dict(
            id="oslo_middleware:RequestId.factory",
            errors="oslo_middleware:CatchErrors.factory",
            context="neutron.auth:NeutronKeystoneContext.factory",
            extensions="neutron.api.extensions:plugin_aware_extension_middleware_factory",
        ),
    )
    own = {
        "DEFAULT": dict(
            core_plugin="ml2",
            service_plugins="router",
            router_auto_schedule=False,
            api_paste_config=paste,
            dhcp_agent_notification=False,
            network_auto_schedule=False,
            notify_nova_on_port_status_changes=True,
            notify_nova_on_port_data_changes=True,
        ),
        "nova": admin_client(urls),
        "ml2": dict(
            type_drivers="vxlan",
            tenant_network_types="vxlan",
            mechanism_drivers="lab",
            extension_drivers="port_security",
        ),
        "ml2_type_vxlan": dict(vni_ranges="1:1000"),
    }
    write_ini("etc/neutron.conf", common("neutron", urls), own, ovn.neutron_settings())


def octavia(urls: Urls) -> None:
    state = os.path.abspath("state")
    own = {
        "service_auth": admin_login(urls),
        "api_settings": dict(allow_tls_terminated_listeners=False),
        "oslo_messaging": dict(topic="octavia"),
        # lb-delay holds a worker, so with the default of five, the sixth build would take twice as long.
        "task_flow": dict(max_workers=20),
        "certificates": dict(
            cert_manager="local_cert_manager",
            storage_path=state,
            ca_certificate=f"{state}/ca.pem",
            ca_private_key=f"{state}/ca.key",
        ),
        "controller_worker": dict(
            amphora_driver="amphora_noop_driver",
            compute_driver="compute_noop_driver",
            image_driver="image_noop_driver",
            network_driver="allowed_address_pairs_driver",
            client_ca=f"{state}/ca.pem",
            amp_active_wait_sec=0,
            event_notifications=False,
        ),
    }
    write_ini("etc/octavia.conf", common("octavia", urls), own, ovn.octavia_settings())


def placement(urls: Urls) -> None:
    own = {"placement_database": dict(connection=database_url("placement"))}
    write_ini("etc/placement.conf", common("placement", urls), own)


def glance(urls: Urls) -> None:
    state = os.path.abspath("state")
    paste = write_paste(
        "glance-api",
        pipelines={
            "pipeline:glance-api": dict(pipeline="negotiate auth context root"),
            "composite:root": {"paste.composite_factory": "glance.api:root_app_factory", "/": "versions", "/v2": "api"},
        },
        apps=dict(versions="glance.api.versions:create_resource", api="glance.api.v2.router:API.factory"),
        filters=dict(
            negotiate="glance.api.middleware.version_negotiation:VersionNegotiationFilter.factory",
            context="glance.api.middleware.context:ContextMiddleware.factory",
        ),
    )
    own = {
        "DEFAULT": dict(node_staging_uri=f"file://{state}/staging"),
        "paste_deploy": dict(config_file=paste),
        "glance_store": dict(stores="file", default_store="file", filesystem_store_datadir=f"{state}/images"),
    }
    write_ini("etc/glance-api.conf", common("glance", urls), own)


def nova(urls: Urls) -> None:
    paste = write_paste(
        "nova",
        pipelines={
            "composite:osapi_compute": {
                "use": "call:nova.api.openstack.urlmap:urlmap_factory",
                "/": "root",
                "/v2.1": "version",
                "/v2.1/+": "v21",
            },
            "pipeline:root": dict(pipeline="faults versions"),
            "pipeline:version": dict(pipeline="faults version21"),
            "pipeline:v21": dict(pipeline="id faults auth context api"),
        },
        apps=dict(
            versions="nova.api.openstack.compute.versions:Versions.factory",
            version21="nova.api.openstack.compute.versions:VersionsV2.factory",
            api="nova.api.openstack.compute:APIRouterV21.factory",
        ),
        filters=dict(
            id="nova.api.compute_req_id:ComputeReqIdMiddleware.factory",
            faults="nova.api.openstack:FaultWrapper.factory",
            context="nova.api.auth:NovaKeystoneContext.factory",
        ),
    )
    own = {
        "DEFAULT": dict(
            compute_driver="fake.FakeDriver",
            my_ip="127.0.0.1",
            service_down_time=10**9,  # a resumed lab schedules before its first heartbeat
            update_resources_interval=-1,  # a recount of every server each minute would disturb the benchmarks
            vif_plugging_is_fatal=False,
            vif_plugging_timeout=0,
        ),
        "api_database": dict(connection=database_url("nova_api")),
        "wsgi": dict(api_paste_config=paste),
        "vnc": dict(enabled=False),
        "quota": dict(instances=-1, cores=-1, ram=-1),
        "notifications": dict(notification_format="unversioned"),
        "neutron": admin_client(urls),
        "placement": admin_client(urls),
    }
    write_ini("etc/nova.conf", common("nova", urls), own)
