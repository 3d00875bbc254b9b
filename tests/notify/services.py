"""Local stand-ins for the chat services, which enforce their documented limits, and a real SMTP server."""

import json
import re
import ssl
import threading
from base64 import b64decode
from email import message_from_bytes, policy
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from support.servers import free_port

SLACK_PATH = "/services/T0001/B0001/slack-hook-secret"
SLACK_TOKEN = "xoxb-0001-slack-bot-secret"
TELEGRAM_TOKEN = "123456:telegram-bot-secret"
TEAMS_PATH = "/workflows/0001/triggers/manual/paths/invoke?api-version=1&sp=%2Frun&sig=teams-hook-secret"
WEBHOOK_PATH = "/hooks/own-hook-secret"
WEBHOOK_TOKEN = "own-bearer-secret"
SMTP_PASSWORD = "smtp-login-secret"
SMTP_TOKEN = "smtp-bearer-secret"
SECRET = re.compile(r"(hook|bot|bearer|login)-secret")
HANG = "hang"


def units(text):
    return len(text.encode("utf-16-le")) // 2


def texts(node):
    """Every element of a JSON payload that has a text of its own."""
    if isinstance(node, dict) and isinstance(node.get("text"), str) and "type" in node:
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from texts(child)


class Service(ThreadingHTTPServer):
    """Queue answers in `script`, as (status, body, headers) or HANG; after them it behaves as the service does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.received, self.requests = [], [], 0
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def shown(self):
        """Each accepted message, as its reader sees it."""
        return [self.read(message) for message in self.received]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests += 1
        answer = self.server.script.pop(0) if self.server.script else self.server.answer(self.path, self.headers, raw)
        if answer == HANG:
            self.server.closing.wait()
            return
        status, body, *headers = answer
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class SlackService(Service):
    def answer(self, path, headers, raw):
        message = json.loads(raw)
        if path == "/api/chat.postMessage":
            if headers["Authorization"] != f"Bearer {SLACK_TOKEN}":
                return 200, {"ok": False, "error": "invalid_auth"}
            if not self.valid(message):
                return 200, {"ok": False, "error": "invalid_blocks"}
            self.received.append(message)
            return 200, {"ok": True, "ts": f"1700000000.{len(self.received):06}"}
        if path != SLACK_PATH:
            return 404, "no_service"
        if not self.valid(message):
            return 400, "invalid_blocks"
        self.received.append(message)
        return 200, "ok"

    def valid(self, message):
        blocks, limits = message["blocks"], {"header": 150, "section": 3000}
        return (
            len(blocks) <= 50
            and all(0 < units(one["text"]["text"]) <= limits[one["type"]] for one in blocks if one["type"] in limits)
            and all(0 < len(one["elements"]) <= 10 for one in blocks if "elements" in one)
            and sum(units(one["text"]) for one in texts(blocks)) < 10_000
        )

    def read(self, message):
        return "\n".join(one["text"] if one["type"] == "text" else unescape(one["text"]) for one in texts(message))


class TelegramService(Service):
    def answer(self, path, headers, raw):
        if path != f"/bot{TELEGRAM_TOKEN}/sendMessage":
            return 401, {"ok": False, "error_code": 401, "description": "Unauthorized"}
        message = dict(parse_qsl(raw.decode()))
        try:
            tags = {element.tag for element in self.parsed(message).iter()}
        except ElementTree.ParseError:
            tags = {"broken"}
        if not tags <= {"message", "b", "a", "code", "pre"}:
            return 400, {"ok": False, "error_code": 400, "description": "Bad Request: can't parse entities"}
        if units("".join(self.parsed(message).itertext())) > 4096:
            return 400, {"ok": False, "error_code": 400, "description": "Bad Request: message is too long"}
        self.received.append(message)
        chat = {"id": int(message["chat_id"]), "type": "supergroup"}
        return 200, {"ok": True, "result": {"message_id": len(self.received), "date": 1700000000, "chat": chat}}

    def parsed(self, message):
        return ElementTree.fromstring(f"<message>{message['text']}</message>")

    def read(self, message):
        tree = self.parsed(message)
        return "\n".join(["".join(tree.itertext()), *(link.get("href") for link in tree.iter("a"))])


class TeamsService(Service):
    def answer(self, path, headers, raw):
        if path != TEAMS_PATH or "Authorization" in headers:
            return 401, ""
        message = json.loads(raw)
        (attachment,) = message["attachments"]
        is_card = attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        # Past its limits Teams still answers 202, and nothing appears.
        if message["type"] == "message" and is_card and len(raw) <= 28_000 and len(self.received) < 25:
            self.received.append(attachment["content"])
        return 202, ""

    def read(self, card):
        return "\n".join([*(one["text"] for one in texts(card)), *(action["url"] for action in card["actions"])])


class WebhookService(Service):
    def answer(self, path, headers, raw):
        if path != WEBHOOK_PATH or headers["Authorization"] != f"Bearer {WEBHOOK_TOKEN}":
            return 403, ""
        self.received.append(json.loads(raw))
        return 204, ""

    def read(self, message):
        return message["text"]


class TokenService(Service):
    """OAuth2's client credentials grant, over TLS."""

    def __init__(self, authority):
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self.context)
        super().__init__()
        self.url = self.url.replace("http", "https")

    def server_activate(self):
        self.socket = self.context.wrap_socket(self.socket, server_side=True)
        super().server_activate()

    def answer(self, path, headers, raw):
        self.received.append(form := dict(parse_qsl(raw.decode())))
        is_right = (form["grant_type"], form["client_secret"]) == ("client_credentials", SMTP_PASSWORD)
        said = {"access_token": SMTP_TOKEN} if is_right else {"error_description": "Invalid client secret."}
        return 200 if is_right else 401, said, {"Content-Type": "application/json"}


class MailService:
    """Takes mail only over TLS and after a login, unless `security` is 'none'. Queue DATA's answers in `script`."""

    def __init__(self, authority, security="starttls", issued_to="127.0.0.1"):
        self.script, self.received, self.requests, self.logins = [], [], 0, 0
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(issued_to).configure_cert(context)
        options = {
            "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
            "tls": {"ssl_context": context, "auth_require_tls": False},
            "none": {"auth_require_tls": False},
        }[security]
        self.port = free_port()
        self._controller = Controller(self, "127.0.0.1", self.port, authenticator=self._log_in, **options)
        self._controller.start()

    def stop(self):
        self._controller.stop()

    @property
    def shown(self):
        return [mail.get_body(["plain"]).get_content() for mail in self.received]

    def _log_in(self, server, session, envelope, mechanism, login):
        self.logins += 1
        return AuthResult(success=login.password.decode() == SMTP_PASSWORD, handled=False)

    async def auth_XOAUTH2(self, server, words):
        self.logins += 1
        is_right = b64decode(words[1]).decode() == f"user=tieout\x01auth=Bearer {SMTP_TOKEN}\x01\x01"
        return AuthResult(success=is_right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.requests += 1
        if self.script:
            return self.script.pop(0)
        self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"
