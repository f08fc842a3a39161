"""One target's results as JUnit XML."""

from collections.abc import Iterable

import junit_xml

from pytest_rocemu.plugin.reports.results import Result


def junit_text(target: str, results: Iterable[Result], started: str) -> str:
    suite = junit_xml.TestSuite(target, list(map(_case, results)), timestamp=started)
    return str(junit_xml.to_xml_report_string([suite], prettyprint=False, encoding="utf-8"))


def _case(result: Result) -> junit_xml.TestCase:
    path, bracket, parameters = result.test.partition("[")
    scope, _, name = path.rpartition("::")
    case = junit_xml.TestCase(_legal(name + bracket + parameters), _legal(scope), result.seconds)
    message, details = _legal(result.message or result.outcome), _legal(result.details)
    if result.outcome == "failed":
        case.add_failure_info(message, details)
    elif result.outcome == "skipped":
        case.add_skipped_info(message)
    elif result.outcome != "passed":
        kind = "build" if result.outcome == "failed to compile" else "error"
        case.add_error_info(message, details, kind)
    return case


def _legal(text: str) -> str:
    """XML has no way to write a lone surrogate, such as those of an undecodable file name."""
    return text.encode(errors="backslashreplace").decode()
