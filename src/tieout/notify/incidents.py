"""One incident, one alert: which news a channel has not heard yet."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tieout.history.alerts import Incident, fingerprint
from tieout.notify.message import Event
from tieout.notify.news import News, Table

# Runs of a daily pipeline do not end exactly a day apart.
_NEARLY = 0.95


@dataclass
class Telling:
    """What one message is to say."""

    event: Event
    news: list[News] = field(default_factory=list)
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    reminder: bool = False
    since: datetime | None = None  # when the incident began
    follows: str | None = None
    others: list[Table] = field(default_factory=list)  # failing for the same reason, and not part of the news


@dataclass
class Listener:
    """One channel, and what it has been told. `incidents` holds every channel's, and is changed in place."""

    channel: str
    incidents: dict[str, Incident]
    wants: Callable[[Event, News], bool]
    muted: Collection[str]
    remind_every: timedelta
    group_within: timedelta
    now: datetime

    def hear(self, news: Sequence[News], whole: Collection[str] = ()) -> list[Telling]:
        """`whole` names the pipelines of which this is all the news, so that any other trouble of theirs is over."""
        good = [one for one in news if one.event in ("success", "warning")]
        failures = [one for one in news if one.event == "failure"]
        recovery = self._recover(good, failures, whole)
        self._forget_lesser_troubles(news)
        warning = self._raise("warning", news)
        warning.news = [one for one in warning.news if one not in recovery.news]
        success = Telling("success", [] if failures else [one for one in good if self.wants("success", one)])
        endings = [one for one in (recovery, warning) if one.news] or [success]
        if endings[0] is not warning:
            # Two callbacks can report one run. With the same id, the second message is never stored.
            endings[0].id = fingerprint(self.channel, sorted((one.record.id, one.reason) for one in good))
        tellings = [*endings, *(self._raise(event, news) for event in ("failure", "late", "slow"))]
        return [telling for telling in tellings if telling.news]

    def remind(self, failures: Sequence[News]) -> list[Telling]:
        """Repeat old news, unless a newer run has spoken since it was read."""
        still = [
            one for one in failures if (known := self._known("failure", one.table)) and known.run_id == one.record.id
        ]
        telling = self._raise("failure", still)
        return [telling] if telling.news else []

    def _raise(self, event: Event, news: Sequence[News]) -> Telling:
        telling = Telling(event)
        heard = [one for one in news if one.event == event and one.pipeline not in self.muted]
        fresh, due = [], []
        for one in heard:
            # A channel that takes only recoveries must still know what there is to recover from.
            if not self.wants(event, one) and not (event == "failure" and self.wants("recovery", one)):
                continue
            known = self._known(event, one.table)
            if not known or known.cleared or (known.reason != one.reason and known.run_id != one.record.id):
                if not self._join(one):
                    fresh.append(one)
                continue
            self._keep(replace(known, reason=one.reason, run_id=one.record.id))
            if event == "failure" and self._is_due(known, one):
                due.append(one)
        if due and not fresh:
            first = min(filter(None, (self._known(event, one.table) for one in due)), key=lambda one: one.opened_at)
            telling.reminder, telling.since, telling.follows = True, first.opened_at, first.alert_id
        for one in fresh:
            alert_id = telling.id if self.wants(event, one) else None
            self._keep(
                Incident(self.channel, event, *one.table, one.reason, one.record.id, alert_id, self.now, self.now)
            )
        telling.news = [one for one in (*fresh, *due) if self.wants(event, one)]
        if event == "failure":
            sharing = self._sharing({one.reason for one in telling.news})
            for incident in sharing:
                self._keep(replace(incident, told_at=self.now))
            telling.others = _tables(sharing, but=telling.news)
        return telling

    def _is_due(self, known: Incident, one: News) -> bool:
        if not self.remind_every:
            return known.run_id != one.record.id
        return self.now - known.told_at >= self.remind_every * _NEARLY

    def _join(self, one: News) -> bool:
        """Add a failure, without a message, to one with the same reason that the channel has just heard of."""
        if one.event != "failure":
            return False
        for other in self._sharing({one.reason}):
            if other.alert_id and self.now - other.told_at < self.group_within:
                self._keep(replace(other, pipeline=one.pipeline, part=one.record.part, run_id=one.record.id))
                return True
        return False

    def _recover(self, good: list[News], failures: list[News], whole: Collection[str]) -> Telling:
        by_table = {one.table: one for one in good}
        failing = {one.table for one in failures}
        telling, over = Telling("recovery"), []
        for incident in self._open("failure"):
            table = (incident.pipeline, incident.part)
            if table in failing or (table not in by_table and incident.pipeline not in whole):
                continue
            del self.incidents[incident.id]
            # A table that is no longer reported on is only called recovered when nothing else fails.
            found = [by_table[table]] if table in by_table else [] if failures else good
            if found and not incident.cleared:
                over.append(incident)
                telling.news += [one for one in found if one not in telling.news and self.wants("recovery", one)]
        if over:
            first = min(over, key=lambda incident: incident.opened_at)
            telling.since, telling.follows = first.opened_at, first.alert_id
            others = self._sharing({incident.reason for incident in over})
            others = [one for one in others if (one.pipeline, one.part) not in failing]
            for incident in others:
                self._keep(replace(incident, cleared=True))
            telling.others = _tables(others)
        return telling

    def _forget_lesser_troubles(self, news: Sequence[News]) -> None:
        """Nobody needs to hear that a warning has gone, but its return is news."""
        slow = {one.table for one in news if one.event == "slow"}
        for one in (one for one in news if one.event in ("success", "warning", "failure")):
            gone = [self._known("late", (one.pipeline, None))]
            if one.event == "success":
                gone.append(self._known("warning", one.table))
            if one.event != "failure" and one.table not in slow:
                gone.append(self._known("slow", one.table))
            for incident in filter(None, gone):
                del self.incidents[incident.id]

    def _known(self, event: Event, table: Table) -> Incident | None:
        return self.incidents.get(fingerprint(self.channel, event, *table))

    def _open(self, event: Event) -> list[Incident]:
        return [one for one in self.incidents.values() if (one.channel, one.event) == (self.channel, event)]

    def _sharing(self, reasons: Collection[str]) -> list[Incident]:
        return [one for one in self._open("failure") if one.reason in reasons and not one.cleared]

    def _keep(self, incident: Incident) -> None:
        self.incidents[incident.id] = incident


def _tables(incidents: list[Incident], but: Sequence[News] = ()) -> list[Table]:
    tables = {(incident.pipeline, incident.part) for incident in incidents} - {one.table for one in but}
    return sorted(tables, key=lambda table: (table[0], table[1] or ""))
