"""Redacting a channel's secrets from logs and error texts."""

import logging
from collections.abc import Iterable
from urllib.parse import quote

# These write a request's URL, and with it a bot's token or a webhook's secret path.
_URL_LOGGERS = ("httpx", "httpcore.http11", "telegram.Bot", "telegram.request.BaseRequest", "urllib3.connectionpool")
_SHORTEST_PATH = 8  # a path such as /hook is no secret, and redacting it would garble other lines
_known: frozenset[str] = frozenset()


def register_secrets(secrets: Iterable[str]) -> None:
    global _known
    _known = _known | {form for secret in secrets if secret for form in _forms(secret)}
    for name in _URL_LOGGERS:
        logging.getLogger(name).addFilter(_redact_log_record)


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _forms(secret: str) -> set[str]:
    """A client may show a URL whole or in pieces, and percent-encoded or not."""
    forms = {secret}
    if "://" in secret:
        place, _, rest = secret.partition("://")[2].partition("/")
        forms |= {piece for piece in (rest, *rest.split("?")) if len(piece) >= _SHORTEST_PATH}
        forms |= {place.rpartition("@")[0].partition(":")[2]} - {""}
    return forms | {quote(form, safe, errors="replace") for form in forms for safe in ("", "/:?&=%")}


def _redact_log_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True
