"""From events to delivery: route them, store the alerts in the outbox, and send those."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial

import msgspec

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.project import STARTER, Project
from tieout.errors import TieoutError
from tieout.history import History
from tieout.history.alerts import Alert, AlertState
from tieout.model.record import RunRecord, now
from tieout.notify.channels.config import ChannelConfig, resolve_channel
from tieout.notify.channels.message import EventType, Message, rough_duration
from tieout.notify.delivery import GIVE_UP_AFTER, drain, in_parallel, in_words, log, send
from tieout.notify.events import AlertEvent, event_of
from tieout.notify.incidents import IncidentTracker, PendingAlert
from tieout.notify.past_runs import PastRuns
from tieout.notify.rendering import MessageRenderer
from tieout.notify.settings import read_settings

# A run that takes three seconds in place of one is not slow enough for an alert.
_LEAST_DELAY = 60


@contextmanager
def never_raising() -> Iterator[None]:
    """Log an error and go on: a failure to alert must not change the result of a run."""
    try:
        yield
    except Exception as error:
        log.error("Could not send alerts: %s", in_words(error))


class Dispatcher:
    """Routes, stores and sends alerts. A broken alerts.yaml or history store adds a note, and does not stop them."""

    def __init__(self, project: Project, lookup: Lookup) -> None:
        self._project = project
        self._lookup = lookup
        self._configs: dict[str, ChannelConfig] = {}
        self._notes: list[str] = []
        try:
            self.settings = read_settings(project)
        except (TieoutError, OSError) as error:
            self._notes.append(f"The default routes were used, because of {in_words(error)}.")
            log.warning("%s", self._notes[-1])
            self.settings = read_settings(Project(STARTER))
        self.history: History | None = None
        self._muted: set[str] = set()
        try:
            self.history = History(project.history_url)
            self._muted = {mute.pipeline for mute in self.history.mutes()}
        except TieoutError as error:
            self._continue_without_history(error)
        self.past_runs = PastRuns(project, self.history)

    def dispatch(self, events: Sequence[AlertEvent], whole: Collection[str] = ()) -> None:
        """Alert each channel about the events that are new to it, and send all that waits in the outbox."""
        routed = [name for name in self.settings.channels if self._is_routed(name, events)]
        self._alert_channels(routed, lambda tracker: tracker.process(events, whole))

    def remind(self, channel: str, failures: Sequence[AlertEvent]) -> None:
        self._alert_channels([channel], lambda tracker: tracker.remind(failures))

    def _alert_channels(self, channels: list[str], track: Callable[[IncidentTracker], list[PendingAlert]]) -> None:
        enabled = [name for name in channels if self.config(name).is_on]

        def add_alerts(state: AlertState) -> None:
            renderer = MessageRenderer(self._project, self.past_runs)
            for name in enabled:
                for pending in track(self._tracker(name, state)):
                    message = renderer.message(pending, self.settings.channels[name].row_values)
                    state.alerts.append(self.alert(name, message, pending.follows))

        self.post(add_alerts)

    def post(self, add_alerts: Callable[[AlertState], None]) -> None:
        """Store the alerts that the callback adds, and send them. Without a history store, only send them."""
        if self.history:
            try:
                with self.history.alerts.edit() as state:
                    add_alerts(state)
            except TieoutError as error:
                self._continue_without_history(error)
        if self.history:
            self.flush()
            return
        add_alerts(state := AlertState({}, []))

        def send_unstored(config: ChannelConfig) -> None:
            for alert in (alert for alert in state.alerts if alert.channel == config.name):
                send(config, msgspec.json.decode(alert.message, type=Message))

        in_parallel(map(self.config, {alert.channel for alert in state.alerts}), send_unstored)

    def flush(self) -> None:
        if not self.history or not (waiting := self.history.alerts.waiting_channels()):
            return
        self.history.alerts.give_up(before=now() - GIVE_UP_AFTER)
        configs = [self.config(name) for name in waiting if name in self.settings.channels]
        # A channel that is not set up in this process may be in the one that raised the alert.
        in_parallel([one for one in configs if one.is_on], partial(drain, self.history.alerts))

    def alert(self, channel: str, message: Message, follows: str | None = None) -> Alert:
        stored = msgspec.json.encode(replace(message, paragraphs=(*message.paragraphs, *self._notes))).decode()
        pipeline = message.pipelines[0] if message.pipelines else None
        return Alert(message.id, channel, message.event, pipeline, message.title, stored, now(), follows)

    def config(self, name: str) -> ChannelConfig:
        if name not in self._configs:
            channel, timeout = self.settings.channels[name], self.settings.timeout.total_seconds()
            self._configs[name] = resolve_channel(name, channel, self._project.root, timeout, self._lookup)
        return self._configs[name]

    def _tracker(self, name: str, state: AlertState) -> IncidentTracker:
        # The console is a log: it shows every failed run.
        is_log = self.settings.channels[name].type == "console"
        spans = (timedelta(0), timedelta(0)) if is_log else (self.settings.remind_every, self.settings.group_within)
        return IncidentTracker(name, state.incidents, partial(self._wants, name), self._muted, *spans, now())

    def _wants(self, channel: str, event_type: EventType, event: AlertEvent) -> bool:
        routes = self.settings.routes_to(channel, event_type)
        return any(route.covers(event.pipeline, event.record.tags, event.owners) for route in routes)

    def _is_routed(self, channel: str, events: Sequence[AlertEvent]) -> bool:
        routes = [route for route in self.settings.routes if channel in route.to]
        return any(route.covers(one.pipeline, one.record.tags, one.owners) for route in routes for one in events)

    def _continue_without_history(self, error: TieoutError) -> None:
        log.warning("%s", in_words(error))
        self.history, self.past_runs = None, PastRuns(self._project, None)
        self._notes.append("The history store could not be reached, so this alert is not recorded and may repeat.")


def announce(
    project: Project,
    records: Sequence[RunRecord],
    lookup: Lookup = outside_a_task,
    *,
    whole: Collection[str] | None = None,
) -> None:
    """Alert about the records of one run, and send what still waits from earlier. Never raises.

    `whole` names the pipelines that these records cover entirely: by default, all of theirs. A table that was
    published by hand closes only its own incident.
    """
    with never_raising():
        dispatcher = Dispatcher(project, lookup)
        events = [event_of(record) for record in records]
        if whole is None:
            whole = {one.pipeline for one in events if not one.record.accepted}
        dispatcher.dispatch([*events, *filter(None, (_slow_event(dispatcher, record) for record in records))], whole)


def _slow_event(dispatcher: Dispatcher, record: RunRecord) -> AlertEvent | None:
    seconds = sum(record.seconds.values())
    if not record.ties_out or seconds < _LEAST_DELAY or (usual := dispatcher.past_runs.usual_seconds(record)) is None:
        return None
    if seconds < max(usual * dispatcher.settings.slow_factor, usual + _LEAST_DELAY):
        return None
    step = max(record.seconds, key=record.seconds.__getitem__)
    took, usually, longest = (rough_duration(timedelta(seconds=one)) for one in (seconds, usual, record.seconds[step]))
    detail = f"It took {took}, and usually takes {usually}. Longest step: {step}, {longest}."
    return AlertEvent("slow", record, detail=detail)
