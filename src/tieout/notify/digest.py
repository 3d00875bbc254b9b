"""The nightly digest, sent along the routes for the event `digest`."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from tieout.config.connections import Lookup, outside_a_task
from tieout.config.project import Project
from tieout.notify.channels.message import Attachment, Link, Message, one_line
from tieout.notify.delivery import log
from tieout.notify.dispatch import Dispatcher, never_raising
from tieout.types.tolerance import Status

LARGEST_ATTACHMENT = 5_000_000
_MOST_LINES = 30


def send_digest(
    project: Project,
    *,
    status: Status,
    title: str,
    lines: Sequence[str],
    link: str | None,
    attachment: Attachment | None,
    attachment_holds_rows: bool = False,
    lookup: Lookup = outside_a_task,
) -> None:
    """Never raises. `title` and `lines` must hold no row values. Email and a user's own class get the attachment."""
    with never_raising():
        dispatcher = Dispatcher(project, lookup)
        more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
        body = "\n".join([*map(one_line, lines[:_MOST_LINES]), *more]).strip()
        links = (Link("Report", one_line(link, 2000)),) if link else ()
        message = Message("", "digest", status, one_line(title), (body,) if body else (), links=links)
        if attachment and len(attachment.content) > LARGEST_ATTACHMENT:
            log.warning("%s is not attached: it is over %s bytes.", attachment.name, f"{LARGEST_ATTACHMENT:,}")
            attachment = None
        alerts = []
        for name, channel in dispatcher.settings.channels.items():
            if dispatcher.settings.routes_to(name, "digest") and dispatcher.config(name).is_on:
                takes_it = channel.type in ("email", "python") and (channel.row_values or not attachment_holds_rows)
                copy = replace(message, id=secrets.token_hex(16), attachment=attachment if takes_it else None)
                alerts.append((name, copy))
        dispatcher.post(lambda state: state.alerts.extend(dispatcher.alert(*one) for one in alerts))
