"""One incident, one alert: decides which events a channel is alerted about, and which are repeats."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tieout.history.alerts import Incident, PipelineTable, fingerprint
from tieout.notify.channels.message import EventType
from tieout.notify.events import AlertEvent

# Runs of a daily pipeline do not end exactly a day apart.
_REMINDER_SLACK = 0.95


@dataclass
class PendingAlert:
    """The events that one message will report, before it is rendered."""

    type: EventType
    events: list[AlertEvent] = field(default_factory=list)
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    reminder: bool = False
    since: datetime | None = None  # when the incident began
    follows: str | None = None
    others: list[PipelineTable] = field(default_factory=list)  # failing for the same reason, and not among the events


@dataclass
class IncidentTracker:
    """Opens and closes one channel's incidents. `incidents` holds every channel's, and is changed in place."""

    channel: str
    incidents: dict[str, Incident]
    wants: Callable[[EventType, AlertEvent], bool]
    muted: Collection[str]
    remind_every: timedelta
    group_within: timedelta
    now: datetime

    def process(self, events: Sequence[AlertEvent], whole: Collection[str] = ()) -> list[PendingAlert]:
        """The alerts to send. The pipelines in `whole` have no other events, so their other incidents close."""
        good = [one for one in events if one.type in ("success", "warning")]
        failures = [one for one in events if one.type == "failure"]
        recovery = self._recover(good, failures, whole)
        self._close_minor_incidents(events)
        warning = self._open_or_remind("warning", events)
        warning.events = [one for one in warning.events if one not in recovery.events]
        success = PendingAlert("success", [] if failures else [one for one in good if self.wants("success", one)])
        outcomes = [one for one in (recovery, warning) if one.events] or [success]
        if outcomes[0] is not warning:
            # Two callbacks can report one run. With the same id, the second message is never stored.
            outcomes[0].id = fingerprint(self.channel, sorted((one.record.id, one.reason) for one in good))
        alerts = [*outcomes, *(self._open_or_remind(event_type, events) for event_type in ("failure", "late", "slow"))]
        return [alert for alert in alerts if alert.events]

    def remind(self, failures: Sequence[AlertEvent]) -> list[PendingAlert]:
        """Reminders of these failures, except where a newer run has since updated the incident."""
        still = [
            one for one in failures if (known := self._incident("failure", one.table)) and known.run_id == one.record.id
        ]
        alert = self._open_or_remind("failure", still)
        return [alert] if alert.events else []

    def _open_or_remind(self, event_type: EventType, events: Sequence[AlertEvent]) -> PendingAlert:
        alert = PendingAlert(event_type)
        unmuted = [one for one in events if one.type == event_type and one.pipeline not in self.muted]
        fresh, due, due_incidents = [], [], []
        for one in unmuted:
            # A channel that takes only recoveries must still know what there is to recover from.
            if not self.wants(event_type, one) and not (event_type == "failure" and self.wants("recovery", one)):
                continue
            known = self._incident(event_type, one.table)
            if not known or known.cleared or (known.reason != one.reason and known.run_id != one.record.id):
                if not self._join_recent(one):
                    fresh.append(one)
                continue
            self._save(replace(known, reason=one.reason, run_id=one.record.id))
            if event_type == "failure" and self._is_due(known, one):
                due.append(one)
                due_incidents.append(known)
        if due and not fresh:
            first = min(due_incidents, key=lambda known: known.opened_at)
            alert.reminder, alert.since, alert.follows = True, first.opened_at, first.alert_id
        for one in fresh:
            alert_id = alert.id if self.wants(event_type, one) else None
            self._save(
                Incident(self.channel, event_type, *one.table, one.reason, one.record.id, alert_id, self.now, self.now)
            )
        alert.events = [one for one in (*fresh, *due) if self.wants(event_type, one)]
        if event_type == "failure":
            sharing = self._with_reason({one.reason for one in alert.events})
            for incident in sharing:
                self._save(replace(incident, told_at=self.now))
            alert.others = _tables(sharing, but=alert.events)
        return alert

    def _is_due(self, known: Incident, one: AlertEvent) -> bool:
        if not self.remind_every:
            return known.run_id != one.record.id
        return self.now - known.told_at >= self.remind_every * _REMINDER_SLACK

    def _join_recent(self, one: AlertEvent) -> bool:
        """Add a failure, without a message, to one with the same reason that was alerted recently."""
        if one.type != "failure":
            return False
        for other in self._with_reason({one.reason}):
            if other.alert_id and self.now - other.told_at < self.group_within:
                self._save(replace(other, pipeline=one.pipeline, part=one.record.part, run_id=one.record.id))
                return True
        return False

    def _recover(self, good: list[AlertEvent], failures: list[AlertEvent], whole: Collection[str]) -> PendingAlert:
        by_table = {one.table: one for one in good}
        failing = {one.table for one in failures}
        alert, over = PendingAlert("recovery"), []
        for incident in self._open_incidents("failure"):
            table = incident.table
            if table in failing or (table not in by_table and incident.pipeline not in whole):
                continue
            del self.incidents[incident.id]
            # A table that is no longer reported on is only called recovered when nothing else fails.
            found = [by_table[table]] if table in by_table else [] if failures else good
            if found and not incident.cleared:
                over.append(incident)
                alert.events += [one for one in found if one not in alert.events and self.wants("recovery", one)]
        if over:
            first = min(over, key=lambda incident: incident.opened_at)
            alert.since, alert.follows = first.opened_at, first.alert_id
            others = self._with_reason({incident.reason for incident in over})
            others = [one for one in others if one.table not in failing]
            for incident in others:
                self._save(replace(incident, cleared=True))
            alert.others = _tables(others)
        return alert

    def _close_minor_incidents(self, events: Sequence[AlertEvent]) -> None:
        """Close warning, slow and late incidents without a message, so that they alert again if they return."""
        slow = {one.table for one in events if one.type == "slow"}
        for one in (one for one in events if one.type in ("success", "warning", "failure")):
            gone = [self._incident("late", (one.pipeline, None))]
            if one.type == "success":
                gone.append(self._incident("warning", one.table))
            if one.type != "failure" and one.table not in slow:
                gone.append(self._incident("slow", one.table))
            for incident in filter(None, gone):
                del self.incidents[incident.id]

    def _incident(self, event_type: EventType, table: PipelineTable) -> Incident | None:
        return self.incidents.get(fingerprint(self.channel, event_type, *table))

    def _open_incidents(self, event_type: EventType) -> list[Incident]:
        return [one for one in self.incidents.values() if (one.channel, one.event) == (self.channel, event_type)]

    def _with_reason(self, reasons: Collection[str]) -> list[Incident]:
        return [one for one in self._open_incidents("failure") if one.reason in reasons and not one.cleared]

    def _save(self, incident: Incident) -> None:
        self.incidents[incident.id] = incident


def _tables(incidents: list[Incident], but: Sequence[AlertEvent] = ()) -> list[PipelineTable]:
    tables = {incident.table for incident in incidents} - {one.table for one in but}
    return sorted(tables, key=lambda table: (table[0], table[1] or ""))
