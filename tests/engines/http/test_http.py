import gzip
import json
import logging
import ssl
import time
from contextlib import closing
from email.utils import formatdate

import pytest
import trustme
from pydantic import ValidationError

import tieout
from tieout.config.connections import Connections
from tieout.config.ends import HttpRequest
from tieout.engines import connect
from tieout.errors import ConfigError, TieoutError, TransientError
from tieout.model.selection import Selection

ONE = [{"id": 1}]
FIVE = [{"id": number} for number in range(5)]


def ids(connection, path="/items", **settings):
    with closing(connect(Connections().address(connection))) as engine:
        source = engine.source(Selection(path, http=HttpRequest(**settings)))
        return [int(cell) for batch in source.read(["id"]) for cell in batch["id"].to_pylist()]


@pytest.fixture
def named(monkeypatch):
    def make(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "http", **fields}))
        return "shop"

    return make


@pytest.fixture
def waits(monkeypatch):
    found = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": staticmethod(found.append)}))
    return found


def test_numbers_arrive_exactly_and_the_api_is_asked_once(api, database):
    server = api(b'{"data": [{"id": 9007199254740993, "amount": 12345678901234567.891, "code": "0042"}]}')
    copy = database("duckdb")
    record = tieout.copy(server.url, "/v1/x", copy.url, "t", source_settings={"http": {"records": "data"}})
    assert (record.verdict, record.published) == ("pass", True)
    assert copy.rows("select id, amount = 12345678901234567.891, code from t") == [(9007199254740993, True, "0042")]
    assert [request.path for request in server.requests] == ["/v1/x"]


def test_a_window_keeps_its_day_and_the_path_takes_the_date(api, database, folder):
    server, copy = api([{"day": f"2024-05-0{day}"} for day in (1, 2, 3)]), database("sqlite")
    folder.pipeline(server, copy, source_has={"table": "/x?until={{ day }}"}, window={"column": "day"})
    assert folder.run(date="2024-05-02").published
    assert copy.rows("select * from t") == [("2024-05-02",)]
    assert [request.query for request in server.requests] == [{"until": "2024-05-02"}]


def after(start):
    return start + 2 if start + 2 < len(FIVE) else None


def by_header(request):
    start = int(request.query.get("from", 0))
    return 200, {"Link": f'<?from={after(start)}>; rel="next"'} if after(start) else {}, {"d": FIVE[start:][:2]}


def by_body(request):
    start = int(request.query.get("from", 0))
    more = {"link": f"/items?from={after(start)}", "cursor": after(start)} if after(start) else None
    return {"d": FIVE[start:][:2], "more": more, "all": 5}


@pytest.mark.parametrize(
    ("answer", "paging"),
    [
        (by_header, {}),
        (by_body, {"next": "more.link"}),
        (by_body, {"by": "cursor", "next": "more.cursor", "parameter": "from"}),
        (by_body, {"by": "offset", "parameter": "from"}),
        (lambda request: {"d": FIVE[2 * int(request.query["page"]) - 2 :][:2]}, {"by": "page"}),
    ],
)
def test_every_page_is_read(api, answer, paging):
    assert ids(api(answer).url, records="d", paging=paging) == [0, 1, 2, 3, 4]


def test_paging_that_does_not_end_is_an_error(api):
    with pytest.raises(ConfigError, match="page 2 repeats an earlier page"):
        ids(api(ONE).url, paging={"by": "page"})
    with pytest.raises(ConfigError, match="over 3 pages"):
        ids(api(lambda request: [{"id": request.query["page"]}]).url, paging={"by": "page"}, max_pages=3)


def test_the_apis_own_count_finds_pages_that_were_not_read(api):
    server = api(by_body)
    assert len(ids(server.url, records="d", total="all", paging={"next": "more.link"})) == 5
    with pytest.raises(TransientError, match="announced 5 records, and its pages hold 2"):
        ids(server.url, records="d", total="all", paging={"next": "more.lnk"})
    with pytest.raises(ConfigError, match="no count at 'count'"):
        ids(server.url, records="d", total="count")


@pytest.mark.parametrize(
    ("envelope", "headers", "place"),
    [
        ({"next": "/items?page=2"}, {}, "next"),
        ({"has_more": True}, {}, "has_more"),
        ({"meta": {"totalCount": "2"}}, {}, "meta.totalCount"),
        ({"_links": {"next": {"href": "/2"}}}, {}, "_links.next.href"),
        ({"@odata.nextLink": "/2"}, {}, "@odata.nextLink"),
        ({"page": {"total_pages": 2}}, {}, "page.total_pages"),
        ({"isLast": False}, {}, "isLast"),
        ({"has_more": "true"}, {}, "has_more"),
        ({"has_more": 1}, {}, "has_more"),
        ({"total": 2.0}, {}, "total"),
        ({"next_page": {"offset": "x", "limit": 1}}, {}, "next_page.offset"),
        ({"links": [{"rel": "self", "href": "/1"}, {"rel": "next", "href": "/2"}]}, {}, "links.next.href"),
        ({"truncated": False, "next": "/2"}, {}, "next"),
        ({"incomplete_results": True}, {}, "incomplete_results"),
        ({"offset": "itr1/rec2"}, {}, "offset"),
        ({}, {"X-Total-Count": "2"}, "x-total-count"),
    ],
)
def test_a_reply_that_shows_there_is_more_is_not_taken_for_the_whole(api, envelope, headers, place):
    server = api((200, headers, {"d": ONE, **envelope}))
    with pytest.raises(ConfigError, match=f"'{place}' .* more than the 1 .*http.paging"):
        ids(server.url, records="d")
    assert ids(server.url, records="d", ignore=place) == [1]


def test_a_reply_that_shows_its_end_is_whole(api):
    ended = {"next": None, "count": 1, "pages": 1, "total_amount": 99, "links": {"next": ""}, "offset": "0"}
    ended |= {"link": [{"rel": "next", "href": None}, {"rel": "self", "href": "/1"}, 7]}
    assert ids(api({"d": [{"id": 1, "next": 2, "total": 9}], **ended}).url, records="d") == [1]
    assert ids(api({"d": ONE, "has_more": False, "next_cursor": "c"}).url, records="d") == [1]
    assert ids(api({"d": ONE, "next": 2}, {"d": [], "next": 3}).url, records="d", paging={"by": "page"}) == [1]


def test_a_total_that_counts_only_its_page_does_not_hide_the_others(api):
    for sign, paging in (({"next": "/2"}, {}), ({"has_more": True}, {"paging": {"by": "page"}})):
        with pytest.raises(ConfigError, match="shows that there is more"):
            ids(api({"d": ONE, "count": 1, **sign}).url, records="d", total="count", **paging)
    assert ids(api({"d": ONE, "count": 1, "next": 2}).url, records="d", total="count", paging={"by": "page"}) == [1]


def test_a_misspelt_next_is_not_a_last_page(api):
    with pytest.raises(ConfigError, match="'next' shows that there is more"):
        ids(api({"d": ONE, "next": "/2"}).url, records="d", paging={"next": "nxet"})


def test_a_list_that_shifts_between_pages_is_noticed(api):
    def read(*pages, counts=(4, 4), **settings):
        server = api(*({"d": page, "all": count} for page, count in zip(pages, counts, strict=True)))
        return ids(server.url, records="d", total="all", paging={"by": "page"}, **settings)

    edited, alike = [{"id": 1, "v": "new"}, FIVE[3]], [ONE * 2, [*ONE, FIVE[3]]]
    for pages in ([FIVE[:2], [FIVE[1], FIVE[3]]], [FIVE[:2], edited], alike):
        with pytest.raises(TransientError, match=r"1 record\(s\) came on more than one page.*http.key"):
            read(*pages)
    with pytest.raises(TransientError, match="changed while it was read, from 4 records to 5"):
        read(FIVE[:2], FIVE[2:4], counts=(4, 5))
    assert read(*alike, key=[]) == [1, 1, 1, 3]
    assert read([{"id": n, "v": "old"} for n in (0, 1)], [edited[0], {"id": 3, "v": ""}], key="id, v") == [0, 1, 1, 3]


def test_a_connection_gives_the_login_headers_and_parameters(api, named):
    server = api(ONE)
    extra = {"X-Key": "k", "params": {"key": "q"}, "timeout": 5}
    assert ids(named(host=f"{server.url}/v2", login="u", password="p", extra=extra), "items?a=1") == [1]
    assert ids(named(host="127.0.0.1", port=server.server_port, schema="http", password="token")) == [1]
    first, second = server.requests
    assert (first.path, first.query) == ("/v2/items", {"a": "1", "key": "q"})
    assert [first.headers[name] for name in ("Authorization", "X-Key", "timeout")] == ["Basic dTpw", "k", None]
    assert (second.path, second.headers["Authorization"]) == ("/items", "Bearer token")


@pytest.mark.parametrize("by_redirect", [True, False])
def test_another_host_must_be_allowed_and_gets_no_credentials(api, named, by_redirect):
    other = api(ONE)
    link = f"{other.url}/more?key=s3cret&n=2"
    lead = {"Location": link} if by_redirect else {"Link": f'<{link}>; rel="next"'}
    server = api((302 if by_redirect else 200, {**lead, "Set-Cookie": "id=s3cret"}, []))
    shop = named(host=server.url, password="s3cret", extra={"X-Key": "s3cret", "params": {"key": "s3cret"}})
    with pytest.raises(ConfigError, match=f"add '{other.host}' to http.other_hosts"):
        ids(shop)
    assert not other.requests
    assert ids(shop, other_hosts=[other.host], headers={"X-Own": "s3cret"}) == [1]
    assert other.requests[0].query == {"n": "2"}
    assert "s3cret" not in str(other.requests[0].headers)


def test_a_redirect_at_home_keeps_the_login_and_a_loop_ends(api, named):
    server = api((301, {"Location": "/new"}, b""), ONE)
    assert ids(named(host=server.url, password="token")) == [1]
    assert server.requests[1].headers["Authorization"] == "Bearer token"
    with pytest.raises(TieoutError, match="redirected over 5 times"):
        ids(api((302, {"Location": "/items"}, b"")).url)


def test_certificates_are_checked_and_https_is_never_left(api, named, tmp_path):
    authority, context, plain = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), api(ONE)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = api(ONE, (302, {"Location": plain.url}, b""), tls=context)
    with pytest.raises(TieoutError, match="CERTIFICATE_VERIFY_FAILED") as caught:
        ids(server.url)
    assert not isinstance(caught.value, TransientError)
    shop = named(host=server.url, extra={"verify": str(tmp_path / "ca.pem")})
    assert ids(shop) == [1]
    with pytest.raises(TieoutError, match="from https to http"):
        ids(shop, other_hosts=[plain.host])
    assert not plain.requests


def test_retries_wait_as_long_as_the_api_asks(api, waits):
    dated = (503, {"Retry-After": formatdate(time.time() + 30, usegmt=True)}, b"")
    assert ids(api((429, {"Retry-After": "7"}, b""), dated, (500, {"Retry-After": "soon"}, b""), ONE).url) == [1]
    assert waits == [7, pytest.approx(29, abs=5), 2]


@pytest.mark.parametrize(
    ("answer", "error", "words", "tries"),
    [
        ((429, {"Retry-After": "86400"}, b""), TransientError, "wait of 86,400 s", 1),
        ((502, {}, b""), TransientError, "502 Bad Gateway", 4),
        ((200, {"Content-Length": "99"}, b"[]"), TransientError, "broke off", 4),
        ((401, {}, b""), TieoutError, "Check the connection's login", 1),
        (b"<html>", ConfigError, "JSON is malformed", 1),
        ({"data": ONE}, ConfigError, "Name its place in 'records'. Known: data", 1),
        (b'[{"id": %b}]' % (b"[" * 200 + b"]" * 200), ConfigError, "nested over", 1),
        (b"[" * 100_000, ConfigError, "nested over", 1),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2_000_000)), ConfigError, "over 1,000,000 bytes", 1),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), TieoutError, "not asked for", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_explained_and_retried_only_if_it_may_pass(api, waits, answer, error, words, tries):
    server = api(answer)
    with pytest.raises(TieoutError, match=words) as caught:
        ids(server.url, max_reply="1MB")
    assert isinstance(caught.value, TransientError) == (error is TransientError)
    assert len(server.requests) == tries


def test_a_reply_that_trickles_runs_out_of_time(api):
    trickle = (time.sleep(0.05) or b" " for _ in range(100))
    with pytest.raises(TransientError, match="did not answer in time"):
        ids(api((200, {}, trickle)).url, timeout="0.3s", retries=0)


def test_secrets_reach_no_log_and_no_message(api, named, caplog):
    caplog.set_level(logging.DEBUG)
    server = api((403, {}, b"bad key s3cret"))
    connections = [f"http://u:s3cret@{server.host}?key=s3cret", named(host=server.url, extra={"X-Key": "s3cret\nb"})]
    for connection in connections:
        with pytest.raises(TieoutError) as caught:
            ids(connection, "/items?token=s3cret")
        assert "s3cret" not in str(caught.value) + caplog.text
    assert [request.query for request in server.requests] == [{"token": "s3cret", "key": "s3cret"}]


def test_what_an_api_cannot_do_is_said(api, database):
    server, other = api(ONE), database("sqlite", "create table t(id int)")
    with pytest.raises(TieoutError, match="not a target"):
        tieout.copy(other.url, "t", server.url, "/x")
    with pytest.raises(TieoutError, match="runs no SQL"):
        tieout.copy(server.url, "/x", other.url, "t", where="id = 1")
    with pytest.raises(ConfigError, match="'table' is a path"):
        ids(server.url, f"{server.url}/x")
    with pytest.raises(ValidationError, match="needs 'next'"):
        HttpRequest(paging={"by": "cursor"})
    assert not server.requests


def test_airflows_own_uri_form_keeps_https_and_a_client_certificate_is_shown(api, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(str(tmp_path / "ca.pem"))
    authority.issue_cert("tieout").private_key_and_cert_chain_pem.write_to_path(str(tmp_path / "own.pem"))
    server = api(ONE, tls=context)
    uri = f"http://https://me:hunter2@{server.host}?verify_ssl={tmp_path}/ca.pem"
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", uri)
    with pytest.raises(TieoutError):
        ids("shop", retries=0)
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", f"{uri}&cert={tmp_path}/own.pem")
    assert ids("shop") == [1]
    assert [request.headers["Authorization"] for request in server.requests] == ["Basic bWU6aHVudGVyMg=="]


@pytest.mark.parametrize("name", ["proxies", "proxy"])
def test_a_connections_proxy_carries_the_request(api, named, monkeypatch, name):
    server, proxy = api(FIVE), api(ONE)
    monkeypatch.delenv("no_proxy")
    extra = {name: {"http": proxy.url} if name == "proxies" else proxy.url, "trust_env": False}
    assert ids(named(host=server.url, extra=extra)) == [1]
    assert ([request.host for request in proxy.requests], server.requests) == ([server.host], [])


def test_a_connection_can_forbid_redirects_and_limit_the_wait(api, named):
    server = api((302, {"location": "/other"}, b""), lambda request: time.sleep(0.5) or ONE)
    with pytest.raises(TieoutError, match="redirected"):
        ids(named(host=server.url, extra={"allow_redirects": False}))
    with pytest.raises(TransientError, match="in time"):
        ids(named(host=server.url, extra={"timeout": 0.05}), retries=0)


@pytest.mark.parametrize(
    "extra",
    [{"verify_ssl": False}, {"check_response": False}, {"srv_lookup": True}, {"cert": "absent"}, {"proxies": 3}],
)
def test_an_extra_that_cannot_be_applied_is_refused_by_name(api, named, extra):
    server = api(ONE)
    with pytest.raises(ConfigError, match=f"'{next(iter(extra))}'"):
        ids(named(host=server.url, extra=extra))
    assert server.requests == []
