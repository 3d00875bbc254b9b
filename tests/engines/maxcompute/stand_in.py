"""A stand-in for MaxCompute's REST and tunnel services, with pyodps's own reader and writer for the rows.

It answers as pyodps expects. It cannot show that the real service accepts the SQL.
"""

import io
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import sqlglot
from odps.models import Record, TableSchema
from odps.tunnel.io.reader import TunnelRecordReader
from odps.tunnel.io.writer import BaseRecordWriter

_TIME = "Mon, 01 Jan 2024 00:00:00 GMT"


@dataclass
class Table:
    columns: dict
    partition: str | None = None
    parts: dict = field(default_factory=dict)  # rows by the partition's value, or under None

    @property
    def schema(self):
        return TableSchema.from_lists(list(self.columns), list(self.columns.values()))

    @property
    def described(self):
        return {
            "columns": [{"name": name, "type": kind} for name, kind in self.columns.items()],
            "partitionKeys": [{"name": self.partition, "type": "string"}] if self.partition else [],
        }


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tables, self.statements, self.uploads, self.downloads, self.failing = {}, [], [], [], None
        self.code = "NoPermission"  # of the error for a failing statement
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.url = f"maxcompute://id:s3cret@/shop?endpoint={self.endpoint}&tunnel_endpoint={self.endpoint}"

    def sql(self, statement):
        self.statements.append(statement)
        text = " ".join(statement.replace("`", "").rstrip(";").split())
        if found := re.fullmatch(r"CREATE TABLE (?:IF NOT EXISTS )?(\w+) \((.*?)\)( PART.*| LIFECYCLE 3)?", text):
            partition = re.search(r"\((\w+) string\)", found[3] or "")
            self.tables[found[1]] = Table(_columns(found[2]), partition and partition[1])
        elif found := re.fullmatch(r"DROP TABLE IF EXISTS (\w+)", text):
            self.tables.pop(found[1], None)
        elif found := re.fullmatch(r"ALTER TABLE (\w+) ADD COLUMNS \((.*)\)", text):
            table, added = self.tables[found[1]], _columns(found[2])
            table.columns |= added
            table.parts = {day: [row + [None] * len(added) for row in rows] for day, rows in table.parts.items()}
        elif found := re.fullmatch(r"ALTER TABLE \S*?(\w+) ADD (?:IF NOT EXISTS )?PARTITION \((.*)\)", text):
            self.tables[found[1]].parts.setdefault(_value(found[2]), [])
        else:
            insert = sqlglot.parse_one(statement, read="hive")
            assert insert.args["overwrite"]
            staged = self.tables[insert.expression.args["from_"].this.name]
            rows = [dict(zip(staged.columns, row, strict=True)) for row in staged.parts.get(None, [])]
            day, table = insert.this.args.get("partition"), self.tables[insert.this.name]
            assert len(insert.expression.selects) == len(table.columns)
            assert bool(day) == bool(table.partition)
            values = [[row.get(cell.name) for cell in insert.expression.selects] for row in rows]
            table.parts[_value(day.expressions[0].sql()) if day else None] = values


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.query, body = dict(parse_qsl(url.query, keep_blank_values=True)), self._body()
        status, answer = 404, "<Error><Code>NoSuchObject</Code><Message>Not found</Message></Error>"
        match url.path.strip("/").split("/"):
            case ["projects", "shop"]:
                status, answer = 200, "<Project><Name>shop</Name><Properties/></Project>"
            case ["projects", "shop", "instances"]:
                status, answer = self._submit(ElementTree.fromstring(body).findtext(".//Query"))
            case ["projects", "shop", "instances", _]:
                task = '<Task Type="SQL"><Name>AnonymousSQLTask</Name><Status>Success</Status></Task>'
                status, answer = 200, f"<Instance><Status>Terminated</Status><Tasks>{task}</Tasks></Instance>"
            case ["projects", "shop", "tables"]:
                names = (name for name in self.server.tables if name.startswith(self.query.get("name", "")))
                listed = "".join(f"<Table><Name>{name}</Name></Table>" for name in names)
                status, answer = 200, f"<Tables><Marker/>{listed}</Tables>"
            case ["projects", "shop", "tables", name] if name in self.server.tables:
                if found := self._table(name, self.server.tables[name], body):
                    status, answer = 200, found
        answer = json.dumps(answer) if isinstance(answer, dict) else answer
        answer = answer if isinstance(answer, bytes) else answer.encode()
        self.send_response(status)
        for name, value in {"Location": "/instances/1", "Content-Length": len(answer), "x-odps-owner": "id"}.items():
            self.send_header(name, value)
        self.send_header("x-odps-start-time", _TIME)
        self.send_header("x-odps-end-time", _TIME)
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_PUT = do_GET

    def _submit(self, statement):
        if self.server.failing and self.server.failing in statement:
            said = "<Message>Denied to s3cret</Message><RequestId>1</RequestId><HostId>here</HostId>"
            return 403, f"<Error><Code>{self.server.code}</Code>{said}</Error>"
        self.server.sql(statement)
        return 201, ""

    def _table(self, name, table, body):
        query, day = self.query, _value(self.query.get("partition"))
        session = {"Status": "normal", "Schema": table.described}
        if "uploads" in query:
            self.server.uploads.append(({}, "overwrite" in query))
            return session | {"UploadID": str(len(self.server.uploads) - 1), "UploadedBlockList": []}
        if "uploadid" in query:
            blocks, overwrites = self.server.uploads[int(query["uploadid"])]
            if self.command == "PUT":
                reader = TunnelRecordReader(table.schema, lambda *_, **__: io.BytesIO(body))
                blocks[int(query["blockid"])] = [list(record.values) for record in reader]
            elif self.command == "POST":
                kept = [] if overwrites else table.parts.get(day, [])
                table.parts[day] = kept + [row for rows in blocks.values() for row in rows]
            return session | {"UploadID": query["uploadid"], "UploadedBlockList": [{"BlockID": n} for n in blocks]}
        if "downloads" in query:
            return session | {"DownloadID": "1", "RecordCount": len(table.parts.get(day, []))}
        if "downloadid" in query:
            self.server.downloads.append((name, day))
            return _encoded(table.schema, table.parts[day])
        if "partitions" in query:
            listed = "".join(_partition(table, value) for value in table.parts if day in (None, value))
            return f"<Partitions><Marker/>{listed}</Partitions>"
        if day:
            return day in table.parts and _partition(table, day)
        return f'<Table><Name>{name}</Name><Schema format="Json">{escape(json.dumps(table.described))}</Schema></Table>'

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


def _partition(table, value):
    return f'<Partition><Column Name="{table.partition}" Value="{value}"/></Partition>'


def _columns(listed):
    return dict(column.strip().split(" ") for column in listed.split(", "))


def _value(spec):
    return spec and spec.partition("=")[2].strip(" '")


def _encoded(schema, rows):
    stream = io.BytesIO()
    writer = BaseRecordWriter(schema, stream)
    for row in rows:
        writer.write(Record(schema=schema, values=row))
    writer.close()
    return stream.getvalue()
