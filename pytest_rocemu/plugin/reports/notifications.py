"""Sends a run's summary to a webhook or by e-mail."""

import email.utils
import json
import os
import re
import smtplib
import ssl
import urllib.parse
import urllib.request
from collections.abc import Sequence
from email.message import EmailMessage
from typing import Any, NoReturn

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin.reports.results import Results

FORMAT_VERSION = 1
TIMEOUT_SECONDS = 10
_MOST_FAILURES = 100
_IMPLICIT_TLS_PORT = 465
_LONGEST_CARD_LINE = 300  # characters; Teams takes cards of up to 28 KB
# The paths of Slack and Mattermost, which have their own meaning for `type` and `attachments`.
_TAKES_NO_CARD = re.compile(r"^/services/T\w+/B\w+/|/hooks/[a-z0-9]{26}$")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET, which drops the summary and looks like a success."""

    def redirect_request(
        self, request: Any, file: Any, code: int, reason: str, headers: Any, url: str
    ) -> NoReturn:
        file.close()
        place = urllib.parse.urlsplit(url)  # whose path may hold a secret
        raise RocemuError(
            f"it was redirected ({code}) to {place.scheme}://{place.hostname}. "
            "Give --rocemu-webhook the URL that takes the POST."
        )


def post(url: str, results: Results) -> None:
    place = urllib.parse.urlsplit(url)
    if place.scheme not in ("http", "https"):
        raise ValueError("the URL must begin with http:// or https://")
    summary = {
        "version": FORMAT_VERSION,
        "text": results.text(),  # what chat services show
        "exit_status": results.exit_status,
        "seconds": round(results.seconds, 1),
        "targets": results.tallies(),
        "failures": [result.test for _, result in results.failures()[:_MOST_FAILURES]],
    }
    # Teams has no one address to tell it by, and accepts a request without a card in silence.
    if not _TAKES_NO_CARD.search(place.path):
        summary |= _teams_message(results)
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(summary).encode(), headers)
    urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()


def _teams_message(results: Results) -> dict[str, Any]:
    headline, *lines = results.text().split("\n")
    color = "Attention" if results.exit_status else "Good"
    title = {"type": "TextBlock", "text": headline, "weight": "Bolder", "color": color}
    # A TextBlock would read a test's id as Markdown.
    runs = ({"type": "TextRun", "text": line[:_LONGEST_CARD_LINE]} for line in lines)
    rows = ({"type": "RichTextBlock", "spacing": "None", "inlines": [run]} for run in runs)
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [title | {"wrap": True}, *rows]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def mail(recipients: Sequence[str], sender: str | None, server: str, results: Results) -> None:
    message = EmailMessage()
    message["Subject"] = f"pytest-rocemu {results.headline}"
    message["From"], message["To"] = sender or recipients[0], ", ".join(recipients)
    message["Date"] = email.utils.localtime()
    domain = email.utils.parseaddr(message["From"])[1].partition("@")[2]
    message["Message-ID"] = email.utils.make_msgid(domain=domain or "localhost")
    message.set_content(results.text())
    place = urllib.parse.urlsplit(f"//{server}")
    host, port = place.hostname or "localhost", place.port or smtplib.SMTP_PORT
    user = os.environ.get("ROCEMU_SMTP_USER")
    connection: smtplib.SMTP
    if port == _IMPLICIT_TLS_PORT:
        context = ssl.create_default_context()
        connection = smtplib.SMTP_SSL(host, port, timeout=TIMEOUT_SECONDS, context=context)
    else:
        connection = smtplib.SMTP(host, port, "localhost", TIMEOUT_SECONDS)
    with connection:
        if user:  # a password never travels in the clear
            if port != _IMPLICIT_TLS_PORT:
                connection.starttls(context=ssl.create_default_context())
            connection.login(user, os.environ.get("ROCEMU_SMTP_PASSWORD", ""))
        try:
            refused = connection.send_message(message)
        except smtplib.SMTPRecipientsRefused as error:  # raised only if all of them were
            refused = error.recipients
    if refused:
        answers = (
            f"{address} ({code} {answer.decode(errors='replace')})"
            for address, (code, answer) in refused.items()
        )
        raise RocemuError(f"the server refused {', '.join(answers)}. Check --rocemu-email.")
