"""Email, over SMTP."""

import smtplib
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from email.message import EmailMessage

from tidegate import clock
from tidegate.alerts.channels.transport import CONNECT_SECONDS, SendError, filled, unconfirmed
from tidegate.alerts.messages import Message, shortened
from tidegate.project.settings.routes import Smtp

# For the whole conversation. Servers pause before their greeting, and scan a mail before they confirm it.
_PATIENCE_SECONDS = 30
_GO_ON, _SEND_THE_MAIL, _LOGGED_IN = 334, 354, 235


class _Conversation(smtplib.SMTP):
    deadline, last_code = 0.0, 0

    def getreply(self) -> tuple[int, bytes]:
        self.deadline = self.deadline or clock.steady_seconds() + _PATIENCE_SECONDS
        if self.sock:
            self.sock.settimeout(max(self.deadline - clock.steady_seconds(), 0.1))
        try:
            self.last_code, said = super().getreply()
        except smtplib.SMTPServerDisconnected:
            if self.last_code == _SEND_THE_MAIL and clock.steady_seconds() >= self.deadline:
                raise unconfirmed(_PATIENCE_SECONDS) from None
            raise
        return self.last_code, said

    def log_in(self, user: str, password: str) -> None:
        """SMTP takes UTF-8 here (RFC 4616), and smtplib only ASCII."""
        if (user + password).isascii():
            self.login(user, password)
            return
        self.ehlo_or_helo_if_needed()
        offered = self.esmtp_features.get("auth", "").upper().split()
        if not {"PLAIN", "LOGIN"} & {*offered}:
            raise smtplib.SMTPNotSupportedError
        code, said = self.docmd("AUTH", "PLAIN" if "PLAIN" in offered else "LOGIN")
        for answer in [f"\0{user}\0{password}"] if "PLAIN" in offered else [user, password]:
            if code == _GO_ON:
                code, said = self.docmd(b64encode(answer.encode()).decode())
        if code != _LOGGED_IN:
            raise smtplib.SMTPAuthenticationError(code, said)


class _SecureConversation(_Conversation, smtplib.SMTP_SSL):
    pass


def send(address: str, message: Message, smtp: Smtp) -> None:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Date"] = filled(smtp.sender), address, clock.now()
    # The library would decode what looks like an encoded word, line breaks and all.
    mail["Subject"] = shortened(message.title, 200).replace("=?", "= ?")
    mail["Message-ID"], mail["References"] = f"<{message.id}@tidegate>", f"<{message.thread}@tidegate>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(f"{message.title}\n\n{message.body}", cte="quoted-printable")
    try:
        _hand_over(smtp, mail)
        return
    except ssl.SSLCertVerificationError:
        raise SendError("the mail server's certificate is not trusted; check the host, or set SSL_CERT_FILE") from None
    except ssl.SSLError:
        raise SendError("the mail server does not speak TLS there; check alerts.smtp.port and security") from None
    except smtplib.SMTPNotSupportedError:
        raise SendError("the mail server lacks STARTTLS or logins; check alerts.smtp", final=True) from None
    except smtplib.SMTPAuthenticationError as refused:
        code, why = refused.smtp_code, " to the login; check alerts.smtp.user and password"
    except smtplib.SMTPRecipientsRefused as refused:
        code, why = min(code for code, _ in refused.recipients.values()), ""
    except smtplib.SMTPResponseException as refused:
        code, why = refused.smtp_code, ""
    raise SendError(f"the mail server answered {code}{why}", final=code >= 500)


def _hand_over(smtp: Smtp, mail: EmailMessage) -> None:
    host, trusted = filled(smtp.host), ssl.create_default_context()
    port = smtp.port or (465 if smtp.security == "tls" else 587)
    with closing(
        _SecureConversation(host, port, timeout=CONNECT_SECONDS, context=trusted)
        if smtp.security == "tls"
        else _Conversation(host, port, timeout=CONNECT_SECONDS)
    ) as server:
        if smtp.security == "starttls":
            server.starttls(context=trusted)
        if smtp.user:
            server.log_in(filled(smtp.user), filled(smtp.password))
        server.send_message(mail)
        # The mail is accepted, however the server takes its leave.
        with suppress(OSError):
            server.quit()
