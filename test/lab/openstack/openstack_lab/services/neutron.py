"""Neutron's API, with no agents or with OVN."""

from neutron.cmd.eventlet import server  # applies eventlet's patches; must come first

# isort: split
import functools
import sys
from wsgiref.types import WSGIApplication

import sqlalchemy
from neutron import service
from neutron_lib.plugins.ml2 import api
from oslo_config import cfg

from ..settings import OVN_FOLDER
from .serving import logged, serve_green


class BindEverything(api.MechanismDriver):
    """With no agents nothing would bind a port, and Nova refuses unbound ports. config.py registers this."""

    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, context: api.PortContext) -> None:
        context.set_binding(context.segments_to_bind[0]["id"], "other", {}, status="ACTIVE")


def serve(port: int) -> None:
    # Neutron has more statements than the 500 that SQLAlchemy keeps compiled, and no setting for it.
    sqlalchemy.create_engine = functools.partial(sqlalchemy.create_engine, query_cache_size=5000)
    sys.argv[1:] = ["--config-file", "etc/neutron.conf"]
    if OVN_FOLDER:
        serve_with_workers(port)
    else:
        serve_green("neutron", server.main_api_eventlet(), port)


def serve_with_workers(port: int) -> None:
    """The OVN driver opens its databases only in the workers that the whole server forks."""
    run_wsgi_app = service.run_wsgi_app

    def run_logged(app: WSGIApplication) -> object:
        cfg.CONF.set_override("bind_port", port)
        return run_wsgi_app(logged("neutron", app))

    service.run_wsgi_app = run_logged
    server.main()
