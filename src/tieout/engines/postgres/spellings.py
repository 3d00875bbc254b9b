"""A key that another tool stored as text may be padded, or be a UUID in capitals."""

from collections.abc import Sequence

from tieout.engines.sql.session import Session, staged_alias
from tieout.types.column import Kind, Pair


def adopt_keys(session: Session, target: str, staged: str, key: Sequence[Pair]) -> list[str]:
    names, old = [session.quote(pair.target.name) for pair in key], staged_alias(staged)
    respelled = [name for pair, name in zip(key, names, strict=True) if _plain(pair, name) != name]
    alike = " AND ".join(
        f"{_plain(pair, f'{staged}.{name}')} = {_plain(pair, f'{old}.{name}')}"
        for pair, name in zip(key, names, strict=True)
    )
    differing = " OR ".join(f"{staged}.{name} <> {old}.{name}" for name in respelled)
    return [session.update_from(staged, target, respelled, f"{alike} AND ({differing})")] if respelled else []


def _plain(pair: Pair, cell: str) -> str:
    if pair.target.kind is not Kind.TEXT or pair.target.padded:
        return cell
    if pair.source.kind is Kind.UUID:
        return f"lower(replace({cell}, '-', ''))"
    return f"rtrim({cell})" if pair.source.padded else cell
