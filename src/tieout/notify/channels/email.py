"""Email, as text and HTML, over SMTP with a verified certificate."""

import mimetypes
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, getaddresses, parseaddr
from urllib.parse import quote

import httpx
from jinja2 import Environment

from tieout.config.project import Project
from tieout.notify.channels import ChannelBrokenError, ChannelDownError, MessageRefusedError
from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Message, one_line
from tieout.notify.channels.redaction import register_secrets

TEMPLATE = "notifiers/templates/email.html"
_TLS_PORT = 465
_MICROSOFT = "https://login.microsoftonline.com/{}/oauth2/v2.0/token"
_OUTLOOK = "https://outlook.office.com/.default"


def send(config: ChannelConfig, message: Message, thread: str | None) -> str:
    mail = _mail(config, message, thread)
    recipients = [address for _, address in getaddresses([config.need("to")]) if address]
    try:
        with closing(_connect(config)) as server:
            _log_in(config, server)
            refused = server.send_message(mail, to_addrs=recipients)
            with suppress(OSError):  # the message is accepted, so a failed QUIT must not send it twice
                server.quit()
    except OSError as error:
        raise _channel_error(error) from None
    if refused:
        raise MessageRefusedError(f"sent to the others, but the server refused {', '.join(refused)}")
    return thread or str(mail["Message-ID"])


def _security(config: ChannelConfig) -> str:
    security = config.get("security") or ("tls" if config.get("port") == str(_TLS_PORT) else "starttls")
    if security not in ("tls", "starttls", "none"):
        raise ChannelBrokenError("'security' is starttls, tls or none")
    return security


def _connect(config: ChannelConfig) -> smtplib.SMTP:
    host = config.need("host")
    port = int(config.get("port") or {"tls": _TLS_PORT, "none": 25}.get(_security(config), 587))
    if _security(config) == "tls":
        return smtplib.SMTP_SSL(host, port, timeout=config.timeout, context=config.tls())
    return smtplib.SMTP(host, port, timeout=config.timeout)


def _log_in(config: ChannelConfig, server: smtplib.SMTP) -> None:
    if _security(config) == "starttls":
        server.starttls(context=config.tls())
    uses_oauth = config.get("token") or config.get("client_id")
    if not (uses_oauth or config.get("user")):
        return
    if _security(config) == "none":
        raise ChannelBrokenError(
            "a password is never sent in clear text. Remove the login, or 'security: none' (in a connection, "
            "'disable_tls')"
        )
    if uses_oauth:
        user = config.get("user") or parseaddr(config.need("sender"))[1]
        login = f"user={user}\x01auth=Bearer {config.token() if config.get('token') else _new_token(config)}\x01\x01"
        server.ehlo_or_helo_if_needed()
        # A challenge holds the reason for a refusal, and wants an empty answer.
        server.auth("XOAUTH2", lambda challenge=None: "" if challenge else login)
    else:
        server.login(config.need("user"), config.need("password"))


def _new_token(config: ChannelConfig) -> str:
    """OAuth2's client credentials grant, by default as Office 365 takes it."""
    url = config.get("token_url") or _MICROSOFT.format(quote(config.need("tenant_id"), safe=""))
    if not url.startswith("https://"):
        raise ChannelBrokenError("'token_url' must start with https://")
    form = {key: config.need(key) for key in ("client_id", "client_secret")}
    form |= {"grant_type": "client_credentials", "scope": config.get("scope") or _OUTLOOK}
    try:
        answer = httpx.post(url, data=form, timeout=config.timeout, verify=config.tls())
        said = answer.json() if "json" in answer.headers.get("content-type", "") else {}
    except (httpx.TransportError, ValueError) as error:
        raise ChannelDownError(f"no OAuth2 token: {type(error).__name__}: {error}") from None
    if not (token := said.get("access_token")):
        fault = ChannelDownError if answer.status_code == 429 or answer.is_server_error else ChannelBrokenError
        raise fault(f"no OAuth2 token: HTTP {answer.status_code} {one_line(said.get('error_description', ''))}")
    register_secrets([token])
    return str(token)


def _mail(config: ChannelConfig, message: Message, thread: str | None) -> EmailMessage:
    sender = config.need("sender")
    mail = EmailMessage(SMTP.clone(cte_type="7bit"))
    # Python decodes an encoded word in a header, and one that holds a line break adds a header.
    mail["Subject"] = one_line(f"[Tieout] {message.title}", 200).replace("=?", "= ?")
    mail["From"], mail["To"] = sender, config.need("to")
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = f"<{message.id}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    if thread:
        mail["In-Reply-To"], mail["References"] = thread, thread
    mail.set_content(message.text)
    page = Project(config.root).file(TEMPLATE, built_in=True).read_text("utf-8-sig")
    mail.add_alternative(Environment(autoescape=True).from_string(page).render(message=message), subtype="html")
    if file := message.attachment:
        main, _, sub = (mimetypes.guess_type(file.name)[0] or "application/octet-stream").partition("/")
        mail.add_attachment(file.content, maintype=main, subtype=sub, filename=file.name)
    return mail


def _channel_error(error: OSError) -> Exception:
    if isinstance(error, ssl.SSLCertVerificationError):
        return ChannelBrokenError(f"the server's certificate is not trusted: {error.verify_message}. See 'ca_file'")
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return ChannelBrokenError(f"{error} Nothing was sent")
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        transient = all(code < 500 for code, _ in error.recipients.values())
        return (ChannelDownError if transient else ChannelBrokenError)(
            f"the server refused {', '.join(error.recipients)}"
        )
    if not isinstance(error, smtplib.SMTPResponseException):
        return ChannelDownError(f"{type(error).__name__}: {error}")
    words = error.smtp_error
    text = f"SMTP {error.smtp_code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"
    if error.smtp_code < 500:
        return ChannelDownError(text)
    return MessageRefusedError(text) if isinstance(error, smtplib.SMTPDataError) else ChannelBrokenError(text)
