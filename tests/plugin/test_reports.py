"""Report files, the watchdog, notifications, and workers that share no folder with us."""

import contextlib
import email
import http.server
import json
import socket
import socketserver
import subprocess
import sys
import threading
import xml.etree.ElementTree as ElementTree

import pytest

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
        self.send_response(500 if "broken" in self.path else 204)
        self.end_headers()


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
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


def test_notifications(pytester, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pytester.makepyfile(PLAIN)
    with serving(Webhook) as hook, serving(Mailbox) as mailbox:
        route = "--rocemu-email=ci@localhost", f"--rocemu-smtp={mailbox.place}"
        url = f"--rocemu-webhook=http://{hook.place}/"
        assert pytester.runpytest("--rocemu-target=gfx950,gfx908", url, *route).ret == 1
        (summary,), (message,) = hook.received, mailbox.received
        assert summary["targets"]["gfx950"]["passed"] == summary["targets"]["gfx908"]["failed"] == 1
        assert "FAILED: 2 tests, 1 failing" in message["Subject"]
        assert "gfx908: 1 failed" in message.get_payload()
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            nowhere = f"--rocemu-smtp=127.0.0.1:{closed.getsockname()[1]}"
            result = pytester.runpytest("--rocemu-target=gfx950", url + "broken", route[0], nowhere)
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*webhook was not sent*500*", "*e-mail was not sent*refused*"])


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
