"""The life of `serve`: listen, reload on SIGHUP, drain on SIGTERM or SIGINT, and reap as PID 1 must."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from ..config.conflicts import cautions
from ..config.describe import directions
from ..config.settings import Settings
from ..config.sources import ConfigError
from ..config.values import Address
from ..net.listening import listen, stop_listening
from ..net.output import Logger
from ..net.sockets import bound_address
from ..system import on_signals
from ..telemetry.errors import ServiceError, cause_of
from ..telemetry.metrics import DEAD_WORKERS, DROPPED, FAILED_RELOADS, Drop, exposition
from . import status, systemd
from .admin import Admin
from .kernel_drops import KernelDrops
from .pool import Pool
from .proxy import Loaded, Proxy, Sockets


async def serve(loaded: Loaded, reload: Callable[[], Loaded]) -> None:
    """Runs until a signal stops it. Raises ServiceError if it cannot."""
    await _Service(loaded.settings, reload).run(loaded)


class _Service:
    def __init__(self, settings: Settings, reload: Callable[[], Loaded]) -> None:
        #: The settings at start, of which `admin` and `workers` outlast any reload.
        self._first = settings
        self.settings = settings
        self._reread = reload
        self._logger = Logger(settings.log_format, settings.log_level)
        self._log = self._logger.log
        self._engine = Pool(self._log, settings.workers) if settings.workers > 1 else Proxy(self._log)
        #: They stay open whatever a reload does, and a Unix socket's path is not ours to remove.
        self._inherited = systemd.inherited_sockets()
        self._sockets: Sockets = {}
        self._admin_sockets: list[socket.socket] = []
        self._kernel_drops = KernelDrops(self._log)
        self._failed_reloads = 0
        self._draining = False

    async def run(self, loaded: Loaded) -> None:
        loop = asyncio.get_running_loop()
        engine = self._engine
        on_signals(loop, self._stop, "SIGTERM", "SIGINT", "SIGBREAK")
        on_signals(loop, self._reload, "SIGHUP")
        on_signals(loop, self._reap, "SIGCHLD")
        with ExitStack() as stack:  # It closes them from the last to the first.
            stack.callback(self._logger.close)
            if address := self._first.admin:
                self._admin_sockets = self._listen(address)
                stack.callback(self._close, {address: self._admin_sockets})
            stack.callback(lambda: self._close(self._sockets))
            stack.callback(self._kernel_drops.close, resuming=self._inherited)
            stack.callback(engine.close)
            self._apply(loaded)
            admin = Admin(self)
            for sock in self._admin_sockets:
                stack.enter_context(closing(await admin.start(sock)))
            if self._admin_sockets:
                self._log("info", "admin listening", {"listen": str(bound_address(self._admin_sockets[0]))})
            engine.when_applied(lambda: systemd.notify("READY=1"))
            if failure := await engine.finished:
                raise ServiceError(failure)
            self._log("info", "stopped", {})

    # What the admin server asks.

    def is_ready(self) -> bool:
        return self._engine.ready and not self._draining

    def metrics(self) -> str:
        # Both are there from the start, so that `increase()` sees the first failure.
        own = [((FAILED_RELOADS, "", ""), self._failed_reloads), ((DEAD_WORKERS, "", ""), 0)]
        return exposition([*own, *self._engine.samples(), *self._kernel_drops.samples().items()])

    async def status(self, wanted: str) -> status.Json:
        document = status.merge(await self._engine.describe_routes(wanted), self.settings, wanted)
        kernel_drops = self._kernel_drops.samples()
        for route in document["routes"]:
            route["datagrams_dropped"] += kernel_drops.get((DROPPED, route["name"], Drop.KERNEL), 0)
        deaths = dict(self._engine.samples()).get((DEAD_WORKERS, "", ""), 0)
        return document | {
            "draining": self._draining,
            "workers": self._first.workers,
            "worker_deaths": deaths,
        }

    # Starting, reloading and stopping.

    def _apply(self, loaded: Loaded) -> None:
        """All or nothing: if one address cannot be bound, the routes stay as they were."""
        settings = loaded.settings
        new: Sockets = {}
        try:
            for route in settings.routes:
                if route.capture:
                    _make_folder(route.capture)
                if route.listen not in self._sockets:
                    new[route.listen] = self._listen(route.listen, self._first.workers)
        except ServiceError:
            self._close(new)
            raise
        known = self._sockets | new
        self._sockets = {route.listen: known.pop(route.listen) for route in settings.routes}
        self.settings = settings
        self._logger.configure(settings.log_format, settings.log_level)
        admin = [(own.host, own.port) for own in map(bound_address, self._admin_sockets)]
        self._engine.apply(loaded, self._sockets, admin)
        names = {sock: route.name for route in settings.routes for sock in self._sockets[route.listen]}
        self._kernel_drops.watch(
            {sock: name for sock, name in names.items() if sock.type == socket.SOCK_DGRAM}
        )
        self._close(known)  # What is left of them belonged to the routes that are gone.
        for route in settings.routes:
            bound = bound_address(self._sockets[route.listen][0])
            where = {"route": route.name, "listen": str(bound), "upstream": status.upstream_of(route)}
            self._log("info", "listening", where | {"protocol": route.protocol} | directions(route))
        for name, caution in cautions(settings):
            self._log("warning", caution, {"route": name})
        # Such a socket still takes clients, and they believe that they are served.
        for sock in self._inherited:
            if sock not in names and sock not in self._admin_sockets:
                where = {"listen": str(bound_address(sock))}
                self._log("warning", "no route listens on this inherited socket", where)

    def _reload(self) -> None:
        if self._draining:
            return
        try:
            self._apply(self._reread())
        except (ConfigError, ServiceError) as error:
            self._failed_reloads += 1
            return self._log("error", "reload failed", {"error": str(error), "effect": "none"})
        for option in ("admin", "workers"):
            if getattr(self.settings, option) != getattr(self._first, option):
                self._log("warning", "a restart is needed to change this option", {"option": option})
        fields = {"routes": len(self.settings.routes)}
        self._engine.when_applied(lambda: self._log("info", "reloaded", fields))

    def _stop(self) -> None:
        if self._draining:
            return self._engine.abort()
        self._draining = True
        timeout = self.settings.drain_timeout
        self._log("info", "draining", {"timeout": timeout, "hint": "a second signal stops at once"})
        systemd.notify("STOPPING=1")
        routes = self.settings.routes
        resuming = [route.name for route in routes if self._sockets[route.listen][0] in self._inherited]
        self._engine.drain(timeout, resuming)
        streams = [address for address in self._sockets if not address.udp]
        self._close({address: self._sockets.pop(address) for address in streams})

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if isinstance(self._engine, Pool):
                    self._engine.exited(*child)

    def _listen(self, address: Address, workers: int = 1) -> list[socket.socket]:
        try:
            return systemd.bound_to(address, self._inherited) or listen(address, workers)
        except ServiceError as error:
            for own in self._sockets:
                if own.port and own._replace(host=address.host) == address:
                    raise ServiceError(f"{error}; restart the gateway to move it from {own}") from None
            raise

    def _close(self, sockets: Sockets) -> None:
        for address, group in sockets.items():
            if group[0] not in self._inherited:
                stop_listening(address, group)


def _make_folder(path: str) -> None:
    try:
        os.makedirs(path, 0o700, exist_ok=True)
    except OSError as error:
        raise ServiceError(f"cannot capture in {path}: {cause_of(error)}") from None
    if not os.access(path, os.W_OK | os.X_OK):
        raise ServiceError(f"cannot capture in {path}: permission denied")
