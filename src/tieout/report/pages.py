"""The page of one run, and the lists that lead to it."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from tieout.config.project import Project
from tieout.history import History, RunSummary
from tieout.model.record import RunRecord
from tieout.report import links, shell, trends
from tieout.report.docs_index import write_docs_index
from tieout.report.gx_file import read_gx_file
from tieout.report.standing import is_troubled, last_published, open_runs, reach_back, read_as, replacements
from tieout.report.store import ReportStore, open_store
from tieout.types.tolerance import SEVERITY

MAX_SAMPLES = 100  # of each kind
MAX_REWRITTEN = 20  # pages of open failures, after each publish
OPEN_CHECKS = 16  # more passing checks than this are folded away


def write_run_page(project: Project, record: RunRecord, index: bool = True) -> str:
    """Store a run's page and all that it links to, and give its URL. Call it once the record is in the history."""
    store, site, history = open_store(project), read_gx_file(project).sites[0].folder, History(project.history_url)
    runs = _runs_around(history, record)
    store.write(links.run_path(record.id), run_page(record, site, runs))
    if record.pipeline and runs:
        for earlier in history.get_many(_changed_by(record, runs)).values():
            store.write(links.run_path(earlier.id), run_page(earlier, site, runs))
        table = (record.pipeline, record.part)
        store.write(links.trend_path(*table), trends.trend_page(table, runs))
    if index:
        write_docs_index(project, record.pipeline, record.day)
    for page in (*awaited_report(store, None, site), *(awaited_report(store, record.day, site) if record.day else ())):
        store.write(*page)
    return links.run_page(project, record)


def awaited_report(store: ReportStore, day: date | None, site: str) -> Iterator[tuple[str, str]]:
    """A page in place of a night's report, or with no day of the newest, until that is made."""
    if not store.exists(path := links.nightly_path(day) if day else links.INDEX):
        yield path, shell.render("no_report.html", path, site=site, day=day)


def _runs_around(history: History, record: RunRecord) -> list[RunSummary]:
    """Its table's runs of 30 days and since, and as far back as an older failure that those before it do not cover."""
    if not record.pipeline:
        return []
    since = record.started_at - timedelta(days=trends.DAYS + 1)

    def own(runs: list[RunSummary]) -> list[RunSummary]:
        return read_as((run for run in runs if run.part == record.part), "new" if record.sweep else record.reads)

    runs = own(history.summaries(record.pipeline, record.part, since))
    before = [run for run in runs if run.id != record.id and run.extent.undone_by != record.id]
    troubled = own(history.troubled(record.pipeline, since))
    if earliest := reach_back([*before, *troubled], since):
        runs += own(history.summaries(record.pipeline, record.part, earliest, since))
    return runs


def _changed_by(record: RunRecord, runs: list[RunSummary]) -> set[str]:
    """The other runs whose pages say something else, now that this one has ended."""
    others = [run for run in runs if run.id != record.id]
    asked = [run for run in others if is_troubled(run) or run.day == record.day]
    replaced = replacements(runs, asked)
    changed = {run_id for run_id, later in replaced.items() if later.id in (record.id, record.undoes)}
    if record.is_done or record.undoes:  # what readers have, and whether staged rows can still be published
        changed |= {
            run.id for run in [one for one in asked if is_troubled(one) and one.id not in replaced][:MAX_REWRITTEN]
        }
    return changed


def run_page(record: RunRecord, site: str, newest_first: Sequence[RunSummary] = ()) -> str:
    """`newest_first` are its table's runs, which tell whether it still stands and what readers have."""
    own = next((run for run in newest_first if run.id == record.id), None)
    later = replacements(newest_first, [own]).get(own.id) if own else None
    if own and later and not is_troubled(own) and later.day != own.day:  # the next night's run is no news
        later = None
    published = last_published(own, newest_first) if own else None
    is_overtaken = published is not None and (published.finished_at or published.started_at) > record.started_at
    before = [run for run in newest_first if run.started_at <= record.started_at]
    left_open = open_runs(before) if own and record.ties_out and not later else []
    passed = sum(check.status == "pass" for check in record.checks)
    samples = {
        kind: [sample for sample in record.rows.samples if sample.kind == kind][:MAX_SAMPLES]
        for kind in ("changed", "missing", "extra")
    }
    return shell.render(
        "run.html",
        links.run_path(record.id),
        run=record,
        checks=sorted(record.checks, key=lambda check: -SEVERITY[check.status]),
        folded=passed if passed > OPEN_CHECKS else 0,
        samples=samples,
        zone=record.period.zone if record.period else None,
        site=site,
        docs=links.docs_pages(record),
        replaced_by=later,
        published=published,
        reads=own.extent.rows if own else record.reads,
        left_open=left_open,
        can_be_accepted=bool(record.staging) and not is_overtaken,
    )
