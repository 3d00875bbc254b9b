"""From news to delivery: route it, store what is worth saying, and then send it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial

import msgspec

from tieout.config.connections import Lookup
from tieout.config.project import STARTER, Project
from tieout.errors import TieoutError
from tieout.history import History
from tieout.history.alerts import Alert, Ledger
from tieout.model.record import now
from tieout.notify import delivery
from tieout.notify.background import Background
from tieout.notify.channels.setup import Setup, gather
from tieout.notify.compose import Composer
from tieout.notify.delivery import in_words, log
from tieout.notify.incidents import Listener, Telling
from tieout.notify.message import Event, Message
from tieout.notify.news import News
from tieout.notify.settings import read_settings


@contextmanager
def never_raising() -> Iterator[None]:
    """Trouble with an alert must not change the result of a run."""
    try:
        yield
    except Exception as error:
        log.error("Could not send alerts: %s", in_words(error))


class Dispatch:
    """A broken alerts.yaml or history store does not stop an alert. The alert says so instead."""

    def __init__(self, project: Project, lookup: Lookup) -> None:
        self._project = project
        self._lookup = lookup
        self._setups: dict[str, Setup] = {}
        self._notes: list[str] = []
        try:
            self.settings = read_settings(project)
        except (TieoutError, OSError) as error:
            self._note(f"The default routes were used, because of {in_words(error)}.")
            self.settings = read_settings(Project(STARTER))
        self.history: History | None = None
        self._muted: set[str] = set()
        try:
            self.history = History(project.history_url)
            self._muted = {mute.pipeline for mute in self.history.mutes()}
        except TieoutError as error:
            self._lose_the_store(error)
        self.background = Background(project, self.history)

    def tell(self, news: Sequence[News], whole: Collection[str] = ()) -> None:
        """Raise whatever in the news each channel has not heard, and send all that waits."""
        routed = [name for name in self.settings.channels if self._is_routed(name, news)]
        self._raise(routed, lambda listener: listener.hear(news, whole))

    def remind(self, channel: str, failures: Sequence[News]) -> None:
        self._raise([channel], lambda listener: listener.remind(failures))

    def _raise(self, channels: list[str], ask: Callable[[Listener], list[Telling]]) -> None:
        listening = [name for name in channels if self.setup(name).is_on]

        def decide(ledger: Ledger) -> None:
            composer = Composer(self._project, self.background)
            for name in listening:
                for telling in ask(self._listener(name, ledger)):
                    message = composer.message(telling, self.settings.channels[name].row_values)
                    ledger.alerts.append(self.alert(name, message, telling.follows))

        self.post(decide)

    def post(self, decide: Callable[[Ledger], None]) -> None:
        if self.history:
            try:
                with self.history.alerts.ledger() as ledger:
                    decide(ledger)
            except TieoutError as error:
                self._lose_the_store(error)
        if self.history:
            self.flush()
            return
        decide(ledger := Ledger({}, []))

        def send_unstored(setup: Setup) -> None:
            for alert in (alert for alert in ledger.alerts if alert.channel == setup.name):
                delivery.send(setup, msgspec.json.decode(alert.message, type=Message))

        delivery.side_by_side(map(self.setup, {alert.channel for alert in ledger.alerts}), send_unstored)

    def flush(self) -> None:
        if not self.history or not (waiting := self.history.alerts.waiting_channels()):
            return
        self.history.alerts.give_up(before=now() - delivery.GIVE_UP_AFTER)
        setups = [self.setup(name) for name in waiting if name in self.settings.channels]
        # A channel that is not set up in this process may be in the one that raised the alert.
        delivery.side_by_side([one for one in setups if one.is_on], partial(delivery.drain, self.history.alerts))

    def alert(self, channel: str, message: Message, follows: str | None = None) -> Alert:
        stored = msgspec.json.encode(replace(message, paragraphs=(*message.paragraphs, *self._notes))).decode()
        pipeline = message.pipelines[0] if message.pipelines else None
        return Alert(message.id, channel, message.event, pipeline, message.title, stored, now(), follows)

    def setup(self, name: str) -> Setup:
        if name not in self._setups:
            timeout = self.settings.timeout.total_seconds()
            self._setups[name] = gather(name, self.settings.channels[name], self._project.root, timeout, self._lookup)
        return self._setups[name]

    def _listener(self, name: str, ledger: Ledger) -> Listener:
        # The console is a log: it shows every failed run.
        is_log = self.settings.channels[name].type == "console"
        spans = (timedelta(0), timedelta(0)) if is_log else (self.settings.remind_every, self.settings.group_within)
        return Listener(name, ledger.incidents, partial(self._wants, name), self._muted, *spans, now())

    def _wants(self, channel: str, event: Event, news: News) -> bool:
        routes = self.settings.routes_to(channel, event)
        return any(route.covers(news.pipeline, news.record.tags, news.owners) for route in routes)

    def _is_routed(self, channel: str, news: Sequence[News]) -> bool:
        routes = [route for route in self.settings.routes if channel in route.to]
        return any(route.covers(one.pipeline, one.record.tags, one.owners) for route in routes for one in news)

    def _lose_the_store(self, error: TieoutError) -> None:
        log.warning("%s", in_words(error))
        self.history, self.background = None, Background(self._project, None)
        self._notes.append("The history store could not be reached, so this alert is not recorded and may repeat.")

    def _note(self, text: str) -> None:
        log.warning("%s", text)
        self._notes.append(text)
