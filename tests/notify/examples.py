"""Records of runs that stopped, beside those in support.records."""

from support.records import failing, passing

from tieout.errors import ErrorKind, TieoutError
from tieout.model.record import Fault

REFUSED = 'erp: connection failed: connection to server at "db.example.com", port 5432 failed: Connection refused'


def good(pipeline="employees", **changes):
    return passing(pipeline, **changes)


def mismatch(pipeline="employees", **changes):
    return failing(pipeline, **changes)


def stopped(pipeline="employees", message=REFUSED, kind=ErrorKind.NETWORK, place="erp", **changes):
    fault = Fault.of(TieoutError(message, kind, place=place), "stage")
    return passing(pipeline, checks=[], done=[], published=False, errors=[fault], **changes)


def events(hook):
    return [("reminder" if message["reminder"] else message["event"]) for message in hook.received]
