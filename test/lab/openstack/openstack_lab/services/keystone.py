"""Keystone, unchanged."""

import gc

from keystone.server import wsgi

from .serving import serve_threads


def serve(port: int) -> None:
    application = wsgi.initialize_public_application()
    # Python's defaults: some of its database connections return to their pool only when they are collected.
    gc.set_threshold(700, 10, 10)
    serve_threads("keystone", application, port)
