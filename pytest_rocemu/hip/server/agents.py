"""Threads of the program that act for the emulator, when none of its own is in a call."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.remote import Agent, Remote
from pytest_rocemu.hip.server.status import HipError, Status


class Principal(Handle):
    """Whatever has such a thread: a stream, or the driver."""

    agent: Agent | None = None

    def hire_agent(self, remote: Remote) -> None:
        with self.process.node.lock:
            if self.agent:
                return
            self.agent = self.process.agents[self.handle] = Agent()
        if not remote.start_agent(self.handle):
            self.agent = None
            raise HipError(Status.OPERATING_SYSTEM, "cannot start a thread")

    @contextmanager
    def host(self) -> Iterator[Remote]:
        agent = self.agent
        assert agent
        self.process.node.wait_until(lambda: agent.remote)
        assert agent.remote
        with agent.lock:
            yield agent.remote

    def merge_registered(self, running: bool) -> None:
        """Before a kernel, and after it."""
        if self.agent and (self.process.registry.merged or self.agent.kernel_is_running):
            with self.host() as remote:
                self.agent.kernel_is_running = running
                self.process.registry.merge(remote)
