"""What kind of error stopped a run, and words for it that cannot hold a row's values."""

import re
from dataclasses import dataclass

from tieout.model.record import Fault, RunRecord

IN_AIRFLOW = "In Airflow, "  # starts a fault that a callback wrote, because no task of Tieout's could


@dataclass(frozen=True)
class Kind:
    name: str
    advice: str
    phrases: str
    infrastructure: bool = True


_KINDS = (
    Kind(
        "disk full",
        "Free some space, then run it again.",
        r"no space left on device|disk (is )?full|disk quota exceeded|is full\b|could not extend file",
    ),
    Kind(
        "permission denied",
        "Check the connection's user, its password and its grants.",
        r"(password )?authentication failed|(access|permission|command) denied|login failed|no password supplied"
        r"|no pg_hba\.conf entry|must be owner|insufficient privileges?|read-?only (database|transaction|file system)",
    ),
    Kind(
        "locked",
        "Find the session that holds the lock, then run it again.",
        r"deadlock (detected|found)|database is locked|lock (wait )?timeout|could not (set|obtain) lock",
    ),
    Kind(
        "network fault",
        "Check that the server is up and can be reached from the worker.",
        r"connection (refused|reset|timed out|timeout|is closed|failed)|(could not|cannot|can't) (connect|reach)"
        r"|name or service not known|(could not translate|failed to resolve) host|failure in name resolution"
        r"|no route to host|network is unreachable|server has gone away|lost connection|broken pipe"
        r"|server closed the connection|terminating connection|too many (connections|clients)",
    ),
    Kind(
        "timeout",
        "See what held it up, or allow it more time.",
        r"timed out|did not answer in time|execution time exceeded"
        r"|(statement|task|read) ?timeout|timeout ?(expired|error)",
    ),
    Kind("out of memory", "Give the worker more memory.", r"out of memory|cannot allocate memory|MemoryError"),
)
SETUP = Kind("set-up mistake", "Correct it, then run it again.", "", infrastructure=False)
UNKNOWN = Kind("error", "", "", infrastructure=False)
PASSING = Kind("passing fault", "It may not happen again: run it once more.", "")

_WITHOUT_TEXT = re.compile(r"Stopped by \w+\.|Unexpected \w+\. The log has its traceback\.")
_MISSING = re.compile(r"does not exist|doesn't exist|no such (table|column|file)|unknown (database|column)", re.I)
_PLACE = re.compile(r"(The history store )?[\w./:@-]{1,200}(?=: )")
_QUOTED = re.compile(r"""(?<!\w)'.*?'(?!\w)|".*?\"""", re.DOTALL)
_MOST_READ = 2000


@dataclass(frozen=True)
class Diagnosis:
    kind: Kind
    place: str  # the connection that the error starts with, if it does
    words: str  # safe to show where row values are not


def is_from_a_callback(fault: Fault) -> bool:
    return fault.message.startswith(IN_AIRFLOW)


def diagnose(fault: Fault, record: RunRecord) -> Diagnosis:
    """A server can quote a value anywhere in an error, so only phrases that are listed here are passed on."""
    text = fault.message[:_MOST_READ]
    place = found[0] if (found := _PLACE.match(text)) else ""
    if not place.startswith("The history store") and place not in f"{record.source} {record.target}":
        place = ""
    kind, phrase = recognise(text)
    if is_from_a_callback(fault) or _WITHOUT_TEXT.fullmatch(text):
        return Diagnosis(kind, "", text)
    if fault.setup:
        return Diagnosis(SETUP, place, text)
    if kind is UNKNOWN and (missing := _MISSING.search(text)):
        kind, phrase = SETUP, f"something that it needs is missing ({missing[0].lower()})"
    if kind is UNKNOWN and fault.transient:
        kind = PASSING
    words = phrase or "the error's text may quote a row, so it is only in the report and the log"
    return Diagnosis(kind, place, f"{place}: {words}" if place else words)


def recognise(text: str) -> tuple[Kind, str]:
    """The kind of error, and the phrase that shows it."""
    unquoted = _QUOTED.sub(" ", text[:_MOST_READ])
    for kind in _KINDS:
        if phrases := [found[0].lower() for found in re.finditer(kind.phrases, unquoted, re.IGNORECASE)]:
            return kind, phrases[-1]  # drivers put the general words first, and the cause last
    return UNKNOWN, ""
