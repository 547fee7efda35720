"""What every route answers from."""

from collections.abc import Callable, Iterator

from aiohttp import web
from aiohttp.typedefs import Handler

from core.engine.questions.view import View
from core.server.journal.journal import Journal
from core.server.scheduler import Scheduler
from core.server.web.answers import as_json, send
from core.server.web.pacing import PAUSE, Pacer, Work

_SAVES_SECONDS = 0.5


class Desk:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.pacer = Pacer(self.is_busy, _SAVES_SECONDS)

    @property
    def journal(self) -> Journal:
        """It begins again with each engine."""
        journal = self.scheduler.engine.witness
        assert isinstance(journal, Journal)
        return journal

    @property
    def kinds_behind(self) -> list[str]:
        """Those whose watch is not up to date."""
        return sorted({each.kind.PLURAL for each in self.scheduler.watches if not each.current})

    def is_busy(self) -> bool:
        """Whether time spent on an answer would be taken from binds."""
        scheduler = self.scheduler
        if not scheduler.is_current or not scheduler.is_leader:
            return False
        return scheduler.outbox.is_busy or scheduler.engine.wake_at == 0

    def view(self) -> View:
        # Half a list would read as a cluster that has lost its nodes.
        if not self.scheduler.synced:
            text = "the scheduler is still listing the cluster"
            raise web.HTTPServiceUnavailable(text=text, headers={"Retry-After": "1"})
        return self.scheduler.engine.view()

    def json_route(self, answer: "Callable[[Desk, web.Request], object]") -> Handler:
        """For an answer that `as_json` takes."""

        def at_once(desk: Desk, request: web.Request) -> Work[object]:
            yield PAUSE
            return answer(desk, request)

        return self.worked_route(at_once)

    def worked_route(self, answer: "Callable[[Desk, web.Request], Work[object]]") -> Handler:
        """For one that takes work before any of it can be written."""

        def work(request: web.Request) -> Iterator[bytes]:
            self.view()
            yield from as_json((yield from answer(self, request)))

        async def handle(request: web.Request) -> web.StreamResponse:
            return await send(request, self.pacer, work(request))

        return handle
