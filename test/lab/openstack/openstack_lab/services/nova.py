"""Nova's API, conductor, scheduler and compute in one process, so that the in-memory message bus connects them."""

from . import nova_prelude  # noqa: F401  must come first

# isort: split
from nova import config, context, objects, service
from oslo_config import cfg
from oslo_log import log

from .serving import serve_green


def serve(port: int) -> None:
    config.parse_args(["nova", "--config-file", "etc/nova.conf"])
    log.setup(cfg.CONF, "nova")
    objects.register_all()
    remember_servers()
    skip_allocation_reads()
    for part in ("conductor", "scheduler", "compute"):
        service.Service.create(binary=f"nova-{part}", topic=part, periodic_fuzzy_delay=0).start()

    from nova.api import wsgi
    from nova.objects import host_mapping

    host_mapping.discover_hosts(context.get_admin_context(), by_service=True)
    serve_green("nova", wsgi.Loader().load_app("osapi_compute"), port)


def skip_allocation_reads() -> None:
    """Each boot would ask Placement about every other server, for PCI devices that the fake hypervisor lacks."""
    from nova.scheduler.client.report import SchedulerReportClient

    SchedulerReportClient.get_allocations_for_provider_tree = lambda *_: {}


def remember_servers() -> None:
    """The fake hypervisor forgets its servers on restart."""
    from nova.virt import fake  # needs the objects to be registered

    init_host = fake.FakeDriver.init_host

    def init_host_with_servers(driver: fake.FakeDriver, host: str) -> None:
        init_host(driver, host)
        for server in objects.InstanceList.get_by_host(context.get_admin_context(), host):
            driver.instances[server.uuid] = fake.FakeInstance(server.name, server.power_state, server.uuid)
            driver.resources.claim(server.vcpus, server.memory_mb, server.root_gb)

    fake.FakeDriver.init_host = init_host_with_servers
