"""Report files, the watchdog, notifications, and workers that share no folder with us."""

import contextlib
import email.utils
import http.server
import json
import re
import socket
import socketserver
import subprocess
import sys
import threading
import xml.etree.ElementTree as ElementTree

import pytest

from pytest_rocemu.plugin import require_module

TESTS = r"""
import pytest

def test_passes(rocemu):
    rocemu.compile("template <int> __global__ void fill() {}; template __global__ void fill<1>();")[
        "fill<1>"].launch(1, 64)

@pytest.mark.parametrize("text", ["<script>&\x01"])
def test_fails(rocemu_target, text):
    assert not text, text

def test_does_not_compile(rocemu):
    rocemu.compile("__global__ void k() { nonsense; }")

def test_skips(rocemu_target):
    pytest.skip("not today")
"""
PLAIN = "def test_target(rocemu_target): assert rocemu_target.arch == 'gfx950'"


def cases_of(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name").partition("[")[0]: [part.tag for part in case] for case in cases}


def check_reports(pytester):
    (run,) = (pytester.path / "reports").iterdir()
    assert cases_of(run / "gfx950" / "junit.xml") == {
        "test_passes": [],
        "test_fails": ["failure"],
        "test_does_not_compile": ["error"],
        "test_skips": ["skipped"],
    }
    assert "fill<1>() grid=1x1x1" in (run / "gfx950" / "kernels.log").read_text()
    page = (run / "report.html").read_text()
    assert "fill&lt;1&gt;" in page and "&lt;script&gt;" in page and "<script" not in page
    assert "http" not in page


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_reports_per_target(pytester, workers):
    pytester.makepyfile(TESTS)
    options = "--rocemu-target=gfx950", "--rocemu-report-dir=reports", workers
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1, failed=2, skipped=1)
    check_reports(pytester)


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_the_page_folds_failures_by_cause(pytester, workers):
    pytester.makefile(".hip", k="__global__ void k(int* x, int i) {\n  x[i] = 1;\n}")
    pytester.makepyfile(
        test_many="""
        import pytest

        @pytest.mark.parametrize("size", [4, 40, 400])
        def test_overruns(rocemu, size):
            rocemu.compile("k.hip")["k"].launch(1, 1, (rocemu.zeros(size, "int32"), size))

        @pytest.mark.parametrize("word", ["one", "two"])
        def test_wrong(rocemu_target, word): assert word == "three"

        def test_also_wrong(rocemu_target): assert rocemu_target.arch == "gfx942"

        @pytest.mark.parametrize("name", ["oops", "whoops"])
        def test_does_not_compile(rocemu, name): rocemu.compile(f"int x = {name};")

        def test_plain(): raise OSError("<b>")
        """
    )
    options = "--rocemu-target=gfx942,MI355X", "--rocemu-report-dir=reports", workers
    pytester.runpytest_subprocess(*options).assert_outcomes(failed=16, passed=1)
    (page,) = pytester.path.glob("reports/*/report.html")
    causes = page.read_text().partition("<h2>Slowest")[0].split('<details class="cause"')[1:]
    titles = [" ".join(re.sub("<.*?>", "", c.partition("</summary>")[0]).split()) for c in causes]
    pytest.LineMatcher(sorted(titles, reverse=True)).fnmatch_lines(
        [
            "open> 6 tests on gfx942, MI355X: a fault at *k.hip:2 *kernel k*",
            "> 4 tests on gfx942, MI355X: a wrong result at *test_many.py:8",
            "> 2 tests on gfx942, MI355X: a compile error *;whoops&*",
            "> 2 tests on gfx942, MI355X: a compile error *;oops&*",
            "> 1 test on host: another error OSError: &lt;b&gt;",
            "> 1 test on MI355X: a wrong result at *test_many.py:10",
        ],
        consecutive=True,
    )
    assert [cause.count("<pre>") for cause in causes] == [6, 4, 2, 2, 1, 1]


def test_each_run_has_its_own_folder_and_no_test_is_an_error(pytester):
    pytester.makepyfile(PLAIN)
    options = "--rocemu-target=gfx950,gfx1100", "--rocemu-report-dir=reports"
    assert pytester.runpytest(*options).ret == 1
    assert pytester.runpytest(*options, "-k", "nothing").ret == pytest.ExitCode.NO_TESTS_COLLECTED
    first, second = sorted((pytester.path / "reports").iterdir())
    assert cases_of(first / "gfx1100" / "junit.xml") == {"test_target": ["failure"]}
    assert "no test was selected" in (second / "report.html").read_text()


def test_a_failure_outweighs_a_skip_and_may_say_anything(pytester):
    pytester.makepyfile(r"""
        import pytest

        @pytest.fixture
        def leaky():
            yield
            raise OSError("cannot remove caf\udce9")

        def test_skips(rocemu_target, leaky): pytest.skip("not today")
    """)
    pytester.runpytest("--rocemu-target=gfx950", "--rocemu-report-dir=reports", "--tb=no", "-rN")
    (junit,) = pytester.path.glob("reports/*/gfx950/junit.xml")
    assert cases_of(junit) == {"test_skips": ["error"]}


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_subtests_count_as_part_of_their_test(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("end", ["skip", "fail"])
        def test_a(rocemu, subtests, end):
            for _ in range(2):
                with subtests.test():
                    rocemu.compile("__global__ void k() {}")["k"].launch(1, 1)
                    getattr(pytest, end)("here")
    """)
    options = "--rocemu-target=gfx950", "--rocemu-baseline=baseline.json"
    pytester.runpytest_subprocess(*options, "--rocemu-baseline-update", "--rocemu-report-dir=out")
    (junit,) = pytester.path.glob("out/*/gfx950/junit.xml")
    cases = ElementTree.parse(junit).iter("testcase")
    assert [[part.tag for part in case] for case in cases] == [[], ["failure"]]
    (figures,) = json.loads((pytester.path / "baseline.json").read_text())["tests"].values()
    assert figures["k()"]["dispatches"] == 2
    assert pytester.runpytest_subprocess(*options, "-k", "skip").ret == 0


def names_in(*paths):
    cases = (case for path in paths for case in ElementTree.parse(path).iter("testcase"))
    return sorted((case.get("classname"), case.get("name")) for case in cases)


@pytest.mark.parametrize("prefix", [[], ["--junit-prefix=gpu"]])
def test_names_are_those_of_pytests_own_junit_file(pytester, prefix):
    tests = """
        import unittest
        import pytest

        @pytest.mark.parametrize("text", ["a::b/c.py", "[<&>]"])
        def test_a(rocemu_target, text): pass

        class TestOuter:
            class TestInner:
                def test_b(self, rocemu_target): pass

        @pytest.mark.usefixtures("rocemu_target")
        class Case(unittest.TestCase):
            def test_c(self): pass
    """
    pytester.makepyfile(**{"deep/er/test_names": tests, "deep/test_broken": "import absent"})
    options = "--rocemu-target=gfx950", "--rocemu-report-dir=out", "--junitxml=own.xml", *prefix
    pytester.runpytest(*options, "--continue-on-collection-errors")
    expected = names_in(pytester.path / "own.xml")
    assert len(expected) == 5
    assert names_in(*pytester.path.glob("out/*/*/junit.xml")) == expected


RETRIED = """
import collections
import pytest

attempts = collections.Counter()

def first_time(name):
    attempts[name] += 1
    return attempts[name] == 1

@pytest.fixture
def bad_start():
    assert not first_time("start")

@pytest.fixture
def bad_end():
    yield
    assert not first_time("end")

def test_never(rocemu_target): assert False
def test_call(rocemu_target): assert not first_time("call")
def test_setup(rocemu_target, bad_start): pass
def test_teardown(rocemu_target, bad_end): pass
"""


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_retried_test_counts_once_by_its_last_attempt(pytester, hook, workers):
    require_module("pytest_rerunfailures", extra="dev")
    pytester.makepyfile(RETRIED)
    options = "--rocemu-target=gfx950", "--rocemu-report-dir=out", f"--rocemu-webhook={hook.url}"
    result = pytester.runpytest(*options, "--reruns=2", workers)
    result.stdout.fnmatch_lines(["gfx950: 3 passed, 1 failed, 0 skipped*"])
    (junit,) = pytester.path.glob("out/*/gfx950/junit.xml")
    suite = ElementTree.parse(junit).find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "0"]
    assert "failure" in cases_of(junit)["test_never"]
    page = (junit.parents[1] / "report.html").read_text()
    assert "4 tests, 1 failing" in page and page.count("passed on attempt 2") == 3
    assert hook.received[0]["targets"]["gfx950"]["passed"] == 3


def test_a_full_disk_is_said_and_changes_nothing(pytester):
    pytester.makepyfile("""
        def test_fills_the_disk(rocemu_target, request):
            (run,) = (request.config.rootpath / "reports").iterdir()
            (run / "report.html").symlink_to("/dev/full")
    """)
    result = pytester.runpytest("--rocemu-target=gfx950", "--rocemu-report-dir=reports")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["rocemu: cannot write *report.html: No space left on device"])


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_the_watchdog_ends_a_stuck_run_and_reports(pytester, workers):
    # The limit is far off, and the stuck test brings it on, so that no time is measured.
    pytester.makeconftest("""
        import threading

        def pytest_runtest_logreport(report):
            if "stuck" in report.nodeid and report.when == "setup":
                for timer in threading.enumerate():
                    if isinstance(timer, threading.Timer):
                        threading.Timer(0.2, timer.function).start()
    """)
    pytester.makepyfile("""
        import threading
        def test_quick(rocemu_target): assert rocemu_target
        def test_stuck(rocemu_target): threading.Event().wait()
    """)
    options = "--rocemu-target=gfx950", "--rocemu-report-dir=reports", workers
    result = pytester.runpytest_subprocess(*options, "--rocemu-session-timeout=999", timeout=200)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stderr.fnmatch_lines(["rocemu: still running: *test_stuck*"])
    (junit,) = pytester.path.glob("reports/*/gfx950/junit.xml")
    assert cases_of(junit) == {"test_quick": [], "test_stuck": ["error"]}


def test_the_watchdog_fires_by_itself(pytester):
    pytester.makepyfile("import threading\ndef test_stuck(): threading.Event().wait()")
    result = pytester.runpytest_subprocess("--rocemu-session-timeout=0.5", timeout=200)
    result.stderr.fnmatch_lines(["rocemu: the run was ended after 0.5 s*"])


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        status = self.path.removeprefix("/")
        self.send_response(int(status) if status.isdigit() else 204)
        self.send_header("Location", "/secret")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"RCPT TO:<GONE"):
                self.wfile.write(b"550 no such user\r\n")
                continue
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(text))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextlib.contextmanager
def serving(handler):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        server.received, server.place = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(Webhook) as server:
        server.url = f"http://{server.place}/"
        yield server


def test_notifications(pytester, hook):
    pytester.makepyfile(PLAIN)
    with serving(Mailbox) as mailbox:
        route = "--rocemu-email=ci@localhost", f"--rocemu-smtp={mailbox.place}"
        url = f"--rocemu-webhook={hook.url}"
        assert pytester.runpytest("--rocemu-target=gfx950,gfx908", url, *route).ret == 1
        (summary,), (message,) = hook.received, mailbox.received
        assert summary["targets"]["gfx950"]["passed"] == summary["targets"]["gfx908"]["failed"] == 1
        assert "FAILED: 2 tests, 1 failing" in message["Subject"]
        assert "gfx908: 1 failed" in message.get_payload()
        assert email.utils.parsedate_to_datetime(message["Date"]).tzinfo
        assert re.fullmatch(r"<\S+@localhost>", message["Message-ID"])
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            nowhere = f"--rocemu-smtp=127.0.0.1:{closed.getsockname()[1]}"
            result = pytester.runpytest("--rocemu-target=gfx950", url + "500", route[0], nowhere)
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*webhook was not sent*500*", "*e-mail was not sent*refused*"])


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirected_webhook_is_reported(pytester, hook, status):
    pytester.makepyfile(PLAIN)
    result = pytester.runpytest("--rocemu-target=gfx950", f"--rocemu-webhook={hook.url}{status}")
    assert result.ret == 0 and "secret" not in result.stdout.str()
    result.stdout.fnmatch_lines([f"*webhook was not sent*redirected ({status})*"])


@pytest.mark.parametrize("others", [[], ["--rocemu-email=ci@localhost"]])
def test_a_refused_recipient_is_reported(pytester, others):
    pytester.makepyfile(PLAIN)
    with serving(Mailbox) as mailbox:
        route = *others, "--rocemu-email=gone@localhost", f"--rocemu-smtp={mailbox.place}"
        result = pytester.runpytest("--rocemu-target=gfx950", *route)
    assert result.ret == 0 and len(mailbox.received) == len(others)
    result.stdout.fnmatch_lines(["*e-mail*refused gone@localhost (550 no such user)*"])


def test_teams_gets_an_adaptive_card_in_which_ids_are_plain_text(pytester, hook):
    pytester.makepyfile(
        test_card="""
        import pytest

        @pytest.mark.parametrize("text", ["**a** [b](c)"])
        def test_a(text): assert False
        """
    )
    for path in ("workflows/1/triggers/manual/paths/invoke", "services/T01/B02/key"):
        pytester.runpytest(f"--rocemu-webhook={hook.url}{path}")
    teams, slack = hook.received
    (attachment,) = teams["attachments"]
    assert teams["type"] == "message" and attachment["content"]["type"] == "AdaptiveCard"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    title, *_, failure = attachment["content"]["body"]
    assert "FAILED: 1 tests, 1 failing" in title["text"]
    text = "failed: test_card.py::test_a[**a** [b](c)]"
    assert failure["inlines"] == [{"type": "TextRun", "text": text}]
    assert text in slack["text"] and not {"type", "attachments"} & slack.keys()


GATEWAY = """
import execnet.gateway_base
from execnet.script import socketserver
model = socketserver.execmodel = execnet.gateway_base.get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), model)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=False)
"""


def test_a_worker_behind_a_socket_gateway_in_another_folder(pytester, tmp_path_factory):
    pytester.makepyfile(TESTS)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    command = [sys.executable, "-c", GATEWAY]
    with subprocess.Popen(command, cwd=elsewhere, stdout=subprocess.PIPE, text=True) as gateway:
        try:
            result = pytester.runpytest_subprocess(
                *("-d", f"--tx=socket=127.0.0.1:{int(gateway.stdout.readline())}", "--rsyncdir=."),
                *("--rocemu-target=gfx950", "--rocemu-report-dir=reports"),
                *("--rocemu-baseline=baseline.json", "--rocemu-baseline-update"),
                timeout=400,
            )
        finally:
            gateway.kill()
    result.assert_outcomes(passed=1, failed=2, skipped=1)
    check_reports(pytester)
    assert len(json.loads((pytester.path / "baseline.json").read_text())["tests"]) == 1
    assert list(elsewhere.rglob("test_*.py")) and not list(elsewhere.rglob("junit.xml"))
