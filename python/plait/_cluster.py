"""Trials on a Ray cluster."""

from __future__ import annotations

import importlib
from typing import Any

from plait import _native
from plait._errors import Error

# How often Ray starts a worker again, and a trial is sent again, after a worker is lost.
_MOST_RESTARTS = 3


class _Measurer:
    """The actor. Its candidates run in a process of their own, so only the loss of a machine or a kill ends it."""

    def __init__(self, setup: str) -> None:
        self._worker = _native.Worker(setup)

    def run(self, request: str) -> str | tuple[str, str]:
        try:
            return self._worker.run(request)
        except Error as error:
            return error.kind, str(error)


class Cluster:
    """As many workers as the nodes have CPUs for. Those whose machine or compiler is not the tuner's are dropped."""

    def __init__(self, threads: int) -> None:
        try:
            self._ray: Any = importlib.import_module("ray")
        except ImportError:
            raise Error("target", "error: Ray is not installed\n  hint: install Plait with its extra, ray") from None
        if not self._ray.is_initialized():
            raise Error("target", "error: there is no Ray cluster\n  hint: call ray.init first")
        if threads < 1:
            raise Error("input", "error: with Ray, give threads; each worker reserves that many CPUs")
        self._threads = threads
        nodes = [node for node in self._ray.nodes() if node["Alive"]]
        self._places = [
            node["NodeID"] for node in nodes for _ in range(int(node["Resources"].get("CPU", 0)) // threads)
        ]
        if not self._places:
            raise Error("target", f"error: no Ray node has {threads} CPUs\n  hint: give fewer threads")
        self.batch = 2 * len(self._places)
        self._setup = ""
        self._actors: list[Any] = []

    def _start(self, setup: str) -> None:
        self.close()
        on_node = importlib.import_module("ray.util.scheduling_strategies").NodeAffinitySchedulingStrategy
        actor = self._ray.remote(num_cpus=self._threads, max_restarts=_MOST_RESTARTS, max_task_retries=_MOST_RESTARTS)
        self._setup = setup
        self._actors = [
            actor(_Measurer).options(scheduling_strategy=on_node(node, soft=False)).remote(setup)
            for node in self._places
        ]

    def measure(self, setup: str, requests: str) -> str:
        if setup != self._setup:
            self._start(setup)
        waiting = list(enumerate(requests.split("\n")))
        answers = [""] * len(waiting)
        running: dict[Any, tuple[Any, int, str]] = {}
        last_loss = ""
        while waiting or running:
            busy = [actor for actor, _, _ in running.values()]
            for actor in [actor for actor in self._actors if actor not in busy][: len(waiting)]:
                number, request = waiting.pop(0)
                running[actor.run.remote(request)] = actor, number, request
            if not running:
                raise Error(
                    "target", f"error: no Ray worker that is like this machine is left\n  the last: {last_loss}"
                )
            (done,), _ = self._ray.wait(list(running))
            actor, number, request = running.pop(done)
            try:
                answer = self._ray.get(done)
            except self._ray.exceptions.RayError as error:
                answer = "target", str(error)
            if isinstance(answer, str):
                answers[number] = answer
            elif answer[0] == "target":
                last_loss = answer[1]
                self._actors.remove(actor)
                self._ray.kill(actor)
                waiting.append((number, request))
            else:
                raise Error(*answer)
        return "\n".join(answers)

    def close(self) -> None:
        while self._actors:
            self._ray.kill(self._actors.pop())
