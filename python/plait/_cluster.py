"""Trials on a Ray cluster."""

from __future__ import annotations

import dataclasses
import importlib
import time
from typing import Any

from plait import _native
from plait._errors import Error

# How often a worker that is lost is started again.
_MOST_RESTARTS = 3
# Ray lets an actor wait forever for resources that others hold.
_SECONDS_TO_START = 20


class _Measurer:
    """The actor. Its candidates run in a process of their own, so only the loss of a machine or a kill ends it."""

    def __init__(self, setup: str) -> None:
        self._worker = _native.new_worker(setup)

    def ready(self) -> None:
        pass

    def run(self, request: str) -> str | tuple[str, str]:
        try:
            return _native.run_worker(self._worker, request)
        except Error as error:
            return error.kind, str(error)


@dataclasses.dataclass
class _Worker:
    node: str
    actor: Any
    pending: Any  # what it is doing: starting, or the request below
    restarts: int
    request: int | None = None


class Cluster:
    """As many workers as the nodes have room for. Those whose machine or compiler is not the tuner's are dropped."""

    def __init__(self, threads: int, target: str) -> None:
        try:
            self._ray: Any = importlib.import_module("ray")
        except ImportError:
            raise Error("target", "error: Ray is not installed\n  hint: install Plait with its extra, ray") from None
        if not self._ray.is_initialized():
            raise Error("target", "error: there is no Ray cluster\n  hint: call ray.init first")
        if threads < 1:
            raise Error("input", "error: with Ray, give threads; each worker reserves that many CPUs")
        self._needs = {"CPU": threads} | ({"GPU": 1} if target.startswith(("cuda", "amdgpu")) else {})
        self._room = f"{threads} CPUs" + (" and a GPU" if "GPU" in self._needs else "")
        self._places = [
            node["NodeID"]
            for node in self._ray.nodes()
            for _ in range(min(int(node["Resources"].get(name, 0)) // count for name, count in self._needs.items()))
            if node["Alive"]
        ]
        if not self._places:
            raise Error("target", f"error: no Ray node has {self._room}\n  hint: give fewer threads, or add a node")
        self.batch = 2 * len(self._places)
        self._setup = ""
        self._workers: list[_Worker] = []
        self._last_loss = ""

    def _start(self, node: str, restarts: int = 0) -> None:
        on_node = importlib.import_module("ray.util.scheduling_strategies").NodeAffinitySchedulingStrategy
        kind = self._ray.remote(num_cpus=self._needs["CPU"], num_gpus=self._needs.get("GPU", 0))(_Measurer)
        actor = kind.options(scheduling_strategy=on_node(node, soft=False)).remote(self._setup)
        self._workers.append(_Worker(node, actor, actor.ready.remote(), restarts))

    def _next_done(self) -> _Worker:
        if not self._workers:
            fault = f"no Ray worker that is like this machine is left\n  the last: {self._last_loss}"
            raise Error("target", f"error: {fault}")
        pending = {worker.pending: worker for worker in self._workers if worker.pending is not None}
        is_measuring = any(worker.request is not None for worker in self._workers)
        deadline = time.monotonic() + _SECONDS_TO_START
        while is_measuring or time.monotonic() < deadline:
            done, _ = self._ray.wait(list(pending), timeout=0.2)
            if done:
                return pending[done[0]]
        fault = f"no Ray node has had {self._room} free for {_SECONDS_TO_START} s"
        raise Error("target", f"error: {fault}\n  hint: end the actors and tasks that hold them, or give fewer threads")

    def _answer_of(self, worker: _Worker) -> str | None:
        """None if it has only started, or is lost."""
        try:
            answer = self._ray.get(worker.pending)
        except self._ray.exceptions.RayError as error:
            answer = "target", str(error)
            if worker.restarts < _MOST_RESTARTS:
                self._start(worker.node, worker.restarts + 1)
        worker.pending = worker.request = None
        if answer is None or isinstance(answer, str):
            return answer
        if answer[0] != "target":
            raise Error(*answer)
        self._last_loss = answer[1]
        self._workers.remove(worker)
        self._ray.kill(worker.actor)
        return None

    def measure(self, setup: str, requests: str) -> str:
        if setup != self._setup:
            self.close()
            self._setup = setup
            for node in self._places:
                self._start(node)
        lines = requests.split("\n")
        answers: dict[int, str] = {}
        while len(answers) < len(lines):
            taken = answers.keys() | {worker.request for worker in self._workers}
            idle = [worker for worker in self._workers if worker.pending is None]
            for worker, number in zip(idle, (n for n in range(len(lines)) if n not in taken), strict=False):
                worker.request, worker.pending = number, worker.actor.run.remote(lines[number])
            worker = self._next_done()
            request, answer = worker.request, self._answer_of(worker)
            if request is not None and answer is not None:
                answers[request] = answer
        return "\n".join(answers[number] for number in range(len(lines)))

    def close(self) -> None:
        while self._workers:
            self._ray.kill(self._workers.pop().actor)
