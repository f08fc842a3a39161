"""Sends a run's summary to a webhook or by e-mail."""

import json
import os
import smtplib
import ssl
import urllib.parse
import urllib.request
from collections.abc import Sequence
from email.message import EmailMessage

from pytest_rocemu.plugin.reports.results import Results

FORMAT_VERSION = 1
TIMEOUT_SECONDS = 10
_MOST_FAILURES = 100
_IMPLICIT_TLS_PORT = 465


def post(url: str, results: Results) -> None:
    if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
        raise ValueError("the URL must begin with http:// or https://")
    summary = {
        "version": FORMAT_VERSION,
        "text": results.text(),  # what chat services show
        "exit_status": results.exit_status,
        "seconds": round(results.seconds, 1),
        "targets": results.tallies(),
        "failures": [result.test for _, result in results.failures()[:_MOST_FAILURES]],
    }
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(summary).encode(), headers)
    urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()


def mail(recipients: Sequence[str], sender: str | None, server: str, results: Results) -> None:
    message = EmailMessage()
    message["Subject"] = f"pytest-rocemu {results.headline}"
    message["From"], message["To"] = sender or recipients[0], ", ".join(recipients)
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
        connection.send_message(message)
