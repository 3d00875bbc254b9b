"""One incident, one alert; and no alert is lost."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest
from notify.examples import events, good, mismatch, stopped
from notify.services import HANG
from support.servers import free_port

from tieout.errors import ConfigError, ErrorKind
from tieout.model.check import Check
from tieout.model.record import Acceptance, Fault, RunRecord, now
from tieout.notify import announce, mute, unmute, watch

DUPLICATES = [Check("duplicates", "id", "warn", "3", "3")]


def test_a_failure_that_persists_reminds_at_the_interval_and_recovers_once(site, hook, clock):
    for _ in range(5):
        site.end(mismatch())
        clock(hours=6)
    site.end(good())
    site.end(good())
    assert events(hook) == ["failure", "reminder", "recovery"]
    assert hook.received[1]["title"] == "employees: Does not tie out, still failing after 24 h"
    assert hook.received[2]["title"] == "employees: Recovered after 30 h. Ties out"


def test_a_different_failure_alerts_again_and_a_different_amount_does_not(site, hook):
    site.end(mismatch(checks=[Check("row_count", None, "fail", "10", "9")]))
    site.end(mismatch(checks=[Check("row_count", None, "fail", "12", "8")]))
    site.end(stopped())
    site.end(stopped(message="erp: permission denied for table t", kind=ErrorKind.PERMISSION))
    assert events(hook) == ["failure"] * 3


def test_the_watch_reminds_between_runs_but_not_of_a_deleted_pipeline(site, hook, clock):
    site.end(mismatch())
    site.end(mismatch("deleted"))
    for _ in range(3):
        clock(hours=13)
        watch(site.project)
    assert events(hook) == ["failure", "failure", "reminder"]
    assert hook.received[-1]["pipelines"] == ["employees"]


def test_fifty_tables_of_one_pipeline_make_one_message(site, hook):
    site.end(*(stopped(part=f"t{n}") for n in range(50)))
    site.end(*(good(part=f"t{n}") for n in range(50)))
    assert events(hook) == ["failure", "recovery"]
    assert hook.received[0]["title"] == "employees (50 tables): Could not be checked (network fault)"
    assert hook.received[0]["text"].count("Connection refused") == 1


def test_fifty_pipelines_that_fail_together_for_one_reason_make_one_message(site, hook):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(site.end, [stopped(f"p{n}") for n in range(50)]))
    assert events(hook) == ["failure"]
    for n in range(49):
        site.end(good(f"p{n}"))
    assert events(hook) == ["failure", "recovery"]
    assert "and 37 more. They alert again if they fail." in hook.received[1]["text"]
    site.end(stopped("p49"))
    assert events(hook) == ["failure", "recovery", "failure"]


def test_another_server_or_a_later_outage_is_another_incident(site, hook, clock):
    site.end(stopped("a"))
    site.end(stopped("b", "reporting: connection refused", place="reporting"))
    clock(hours=2)
    site.end(stopped("c"))
    assert [message["pipelines"] for message in hook.received] == [["a"], ["b"], ["c"]]
    assert "Stopped for the same reason: a." in hook.received[2]["text"]


def test_a_fault_whose_text_varies_is_one_incident(site, hook):
    for number in range(2):
        site.end(stopped(message=f"no room for spill-{number}.arrow", kind=ErrorKind.DISK_FULL, place=""))
    assert events(hook) == ["failure"]


def test_stand_ins_are_grouped_by_their_summary_and_show_their_message(site, hook):
    for task, error in (("load", "OSError"), ("export", "OSError"), ("clean", "KeyError")):
        fault = Fault("airflow", f"In Airflow, the task {task} failed: {error}.", summary=error, from_airflow=True)
        record = RunRecord("", "etl", task, dag_id="etl", required=[], finished_at=now(), errors=[fault])
        announce(site.project, site.store(record), whole=())
    assert [message["title"] for message in hook.received] == ["etl (load): Failed", "etl (clean): Failed"]
    assert "• In Airflow, the task load failed: OSError." in hook.shown[0]


def test_one_table_recovers_while_another_still_fails(site, hook):
    site.end(mismatch(part="a"), mismatch(part="b"))
    site.end(good(part="a"), mismatch(part="b"))
    assert events(hook) == ["failure", "recovery"]
    assert hook.received[1]["title"].startswith("employees (a): Recovered")


def test_announcing_a_run_twice_says_nothing_more(site, hook, capsys):
    for record in (mismatch("orders"), good("orders"), good("orders")):
        announce(site.project, site.end(record))
    assert events(hook) == ["failure", "recovery", "success"]
    assert capsys.readouterr().err.count("| Alert") == 3


def test_a_warning_is_said_once_until_it_has_gone(site, hook):
    for checks in (DUPLICATES, DUPLICATES, [], DUPLICATES):
        site.end(good(checks=checks))
    assert events(hook) == ["warning", "warning"]


def test_publishing_by_hand_ends_the_incident_and_is_not_called_a_pass(site, hook):
    (record,) = site.end(mismatch())
    announce(site.project, [replace(record, accepted=Acceptance("agreed with finance", "dba", now()), published=True)])
    site.end(good())
    _, accepted = hook.received
    assert (accepted["status"], accepted["title"]) == ("warn", "employees: Does not tie out, published by hand")
    assert "Accepted by dba: agreed with finance" in accepted["text"]


def test_a_recovery_names_the_days_that_are_still_missing(site, hook):
    site.end(mismatch(day=date(2024, 5, 1), windowed=True))
    site.end(good(day=date(2024, 5, 2), windowed=True))
    assert hook.received[1]["commands"] == ["tieout run employees --date 2024-05-01"]


def test_routes_pick_by_event_pipeline_tag_and_owner(site):
    names = ("by_name", "by_tag", "by_owner")
    by_name, by_tag, by_owner = (site.switch_on("webhook", name) for name in names)
    site.settings(
        f"channels: {{{', '.join(f'{name}: {{type: webhook}}' for name in names)}}}\n"
        "routes:\n"
        "  - {events: [failure], pipelines: ['erp_*'], to: by_name}\n"
        "  - {events: [failure], pipelines: [erp_orders], to: by_name}\n"
        "  - {events: [success], tags: [finance], to: by_tag}\n"
        "  - {events: [recovery], owners: [payroll], to: by_owner}\n"
    )
    for make in (mismatch, good):
        site.end(make("erp_orders", tags=("finance",)))
        site.end(make("salaries", owner="airflow, payroll"))
    heard = [[(one["event"], *one["pipelines"]) for one in hook.received] for hook in (by_name, by_tag, by_owner)]
    assert heard == [[("failure", "erp_orders")], [("success", "erp_orders")], [("recovery", "salaries")]]


def test_a_mute_silences_failures_until_it_ends(site, hook, clock):
    mute(site.project, "employees", "4h", "vendor is fixing it")
    site.end(mismatch())
    assert hook.received == []
    assert [(one.pipeline, one.reason) for one in site.history.mutes()] == [("employees", "vendor is fixing it")]
    clock(hours=5)
    site.end(mismatch())
    assert (events(hook), site.history.mutes()) == (["failure"], [])
    mute(site.project, "employees", "1d")
    site.end(good())
    assert events(hook) == ["failure", "recovery"]


def test_a_mute_is_read_in_the_pipelines_zone_and_mistakes_are_named(site, clock):
    site.pipeline("orders", "timezone: Asia/Phnom_Penh")
    assert mute(site.project, "orders", "2030-05-03 09:00").until.isoformat() == "2030-05-03T09:00:00+07:00"
    unmute(site.project, "orders")
    for pipeline, until, words in [
        ("ordrs", "1d", "Did you mean 'orders'"),
        ("orders", "soon", "not a span"),
        ("orders", "2030-05-01", "already passed"),
    ]:
        with pytest.raises(ConfigError, match=words):
            mute(site.project, pipeline, until)
    with pytest.raises(ConfigError, match="not muted"):
        unmute(site.project, "orders")


def test_a_run_much_slower_than_its_history_warns_once(site, hook):
    for seconds in (100, 110, 90, 100, 105, 250, 900, 950):
        site.end(good(seconds={"stage": seconds, "publish": 1}))
    assert events(hook) == ["slow"]
    assert "It took 15 min, and usually takes 104 s. Longest step: stage" in hook.received[0]["text"]


def test_a_run_that_does_not_start_is_late_once(site, hook, clock):
    site.pipeline("employees", 'schedule: "0 8 * * *"\ntimezone: Asia/Phnom_Penh')
    site.pipeline("never_switched_on", 'schedule: "@hourly"')
    site.pipeline("only_once", 'schedule: "@once"')
    site.end(good("only_once", dag_id="only_once"))
    site.end(good(dag_id="employees"))
    clock(hours=24, minutes=50)
    watch(site.project)
    assert hook.received == []
    for _ in range(2):
        clock(minutes=20)
        watch(site.project)
    assert events(hook) == ["late"]
    assert "due at 2030-05-03 08:00 Asia/Phnom_Penh" in hook.received[0]["text"]
    assert "Its data is 25 h old" in hook.received[0]["text"]
    site.end(good(dag_id="employees"))
    clock(days=2)
    watch(site.project)
    assert events(hook) == ["late", "late"]


def test_a_run_that_does_not_end_is_late(site, hook, clock):
    site.pipeline("employees", 'schedule: "@daily"')
    site.store(good(dag_id="employees", finished_at=None, published=False))
    watch(site.project)
    clock(hours=2)
    watch(site.project)
    (message,) = hook.received
    assert "ago and has not ended" in message["text"]


def test_alerts_wait_for_a_channel_that_is_down_and_keep_their_order(site, hook, clock):
    working = site.switch_on("teams")
    hook.script = [(503, "")] * 3
    site.end(mismatch())
    site.end(good())
    assert (hook.requests, len(working.received)) == (3, 2)
    assert [(one.channel, one.event) for one in site.history.undelivered_alerts()] == [
        ("webhook", "failure"),
        ("webhook", "recovery"),
    ]
    clock(minutes=2)
    site.end(good("another"))
    assert events(hook) == ["failure", "recovery"]
    assert site.history.undelivered_alerts() == []


def test_an_alert_is_stored_before_it_is_sent_and_a_hang_holds_up_no_other_channel(site, hook):
    site.settings(
        "channels: {webhook: {type: webhook}, teams: {type: teams}}\nroutes: [{events: failure, to: [webhook, teams]}]"
    )
    working = site.switch_on("teams")
    hook.script = [HANG]
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(site.end, mismatch())
        while not (hook.requests and working.received):
            assert not sending.done()
            hook.closing.wait(0.02)
        assert "webhook" in [one.channel for one in site.history.undelivered_alerts()]
        hook.closing.set()
    assert events(hook) == ["failure"]


def test_an_alert_is_given_up_after_three_days(site, hook, clock):
    hook.script = [(503, "")] * 3
    site.end(mismatch("deleted"))
    clock(days=4)
    watch(site.project)
    assert hook.received == []
    assert [one.given_up for one in site.history.undelivered_alerts()] == [True]


def test_an_alert_is_sent_when_the_history_store_is_down(site, hook, caplog):
    site.variables("history", url=f"postgresql://tieout:login-secret@127.0.0.1:{free_port()}/history")
    announce(site.project, [mismatch()])
    assert "history store could not be reached" in hook.received[0]["text"]
    assert "login-secret" not in caplog.text


def test_the_watch_alerts_once_about_a_broken_file_and_fails_until_it_is_mended(site, hook):
    site.pipeline("employees", "schedule: '@daily'\ntimezone: Europe/Berln")
    for _ in range(2):
        with pytest.raises(ConfigError, match="Europe/Berlin"):
            watch(site.project)
    (alert,) = hook.shown
    assert "employees.yaml:4:1: timezone: unknown time zone 'Europe/Berln'" in alert
    site.pipeline("employees", "schedule: '@daily'")
    watch(site.project)
