"""Makes aiohttp and httplib2 use the proxy in HTTPS_PROXY, then runs the next sitecustomize."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any


def patch_aiohttp(module: ModuleType) -> None:
    """aiohttp reads the proxy variables only in a session that has trust_env."""
    session_class = module.ClientSession
    initialize = session_class.__init__

    @functools.wraps(initialize)
    def initialize_with_proxy(self: object, *args: object, **kwargs: object) -> None:
        initialize(self, *args, **{**kwargs, "trust_env": True})

    session_class.__init__ = initialize_with_proxy


def patch_httplib2(module: ModuleType) -> None:
    """httplib2 uses a proxy only if PySocks is installed."""
    patch_connection(module.HTTPConnectionWithTimeout, is_secure=False)
    patch_connection(module.HTTPSConnectionWithTimeout, is_secure=True)


def patch_connection(connection_class: Any, is_secure: bool) -> None:  # noqa: ANN401
    import http.client
    import urllib.parse
    import urllib.request

    connect_directly = connection_class.connect

    def connect(self: Any) -> None:  # noqa: ANN401
        proxy = urllib.parse.urlsplit(os.environ.get("HTTPS_PROXY", ""))
        if not proxy.hostname or urllib.request.proxy_bypass(self.host):
            self.proxy_info = None
            connect_directly(self)
            return
        tunnel = http.client.HTTPConnection(proxy.hostname, proxy.port, timeout=self.timeout)
        tunnel.set_tunnel(self.host, self.port)
        tunnel.connect()
        self.sock = tunnel.sock
        if is_secure:
            self.sock = self._context.wrap_socket(self.sock, server_hostname=self.host)

    connection_class.connect = connect


PATCHES = {"aiohttp": patch_aiohttp, "httplib2": patch_httplib2}


class PatchingFinder:
    """Patches each module in PATCHES after the program imports it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in PATCHES else None
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return None
        execute_module = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute_module(module)
            PATCHES[name](module)

        spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def run_next_sitecustomize() -> None:
    directory = os.path.dirname(os.path.abspath(__file__))
    paths = [os.path.abspath(entry) for entry in sys.path]
    later_paths = [entry for entry in paths[paths.index(directory) :] if entry != directory]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later_paths)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, PatchingFinder())
run_next_sitecustomize()
