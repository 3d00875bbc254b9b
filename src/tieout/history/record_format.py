"""A run record as stored JSON, and the upgrade of records in the first format."""

from typing import Any

import msgspec

from tieout.config.fields import Settings
from tieout.errors import ErrorKind, TieoutError
from tieout.model.record import RunRecord


class _Header(msgspec.Struct):
    format: int = 1


def encode(record: RunRecord) -> str:
    return msgspec.json.encode(record, enc_hook=lambda settings: settings.model_dump(mode="json")).decode()


def decode(run_id: str, stored: str) -> RunRecord:
    try:
        if msgspec.json.decode(stored, type=_Header).format == 1:
            return msgspec.convert(_upgraded(msgspec.json.decode(stored)), RunRecord, dec_hook=_settings, str_keys=True)
        return msgspec.json.decode(stored, type=RunRecord, dec_hook=_settings)
    except msgspec.DecodeError as error:
        raise TieoutError(f"Cannot read the record of run '{run_id}': {error}. Did a newer Tieout write it?") from None


def _settings(model: type[Settings], stored: Any) -> Settings:
    return model.model_validate(stored)


def _upgraded(record: dict[str, Any]) -> dict[str, Any]:
    for fault in record.get("errors", ()):
        kind = ErrorKind.SETUP if fault["setup"] else ErrorKind.TRANSIENT if fault["transient"] else ErrorKind.OTHER
        fault |= {"kind": kind.value, "summary": fault["message"] if fault["setup"] else TieoutError("").summary}
    if staging := record.get("staging"):
        options = staging["destination"].pop("options")
        staging["destination"] |= {"partition": options.pop("partition", None), "file": options or None}
        staging["state"] = staging.pop("position")
        staging["tables"] = [{"name": staged.pop("table"), **staged} for staged in staging.pop("parts")]
    for result in (record.get("split") or {}).get("staged", {}).values():
        _upgraded(result)
    return record
