"""One target's results as JUnit XML."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import junit_xml

from pytest_rocemu.plugin.pytest_internals import mangle_test_address
from pytest_rocemu.plugin.reports.results import Result


class _Suite(junit_xml.TestSuite):
    def build_xml_doc(self, encoding: str | None = None) -> Element:
        element: Element = super().build_xml_doc(encoding)
        for case in element.iter("testcase"):  # the schema requires one, even if it is empty
            case.attrib.setdefault("classname", "")
        return element


def junit_text(target: str, results: Iterable[Result], started: str, prefix: str | None) -> str:
    suite = _Suite(target, [_case(result, prefix) for result in results], timestamp=started)
    return str(junit_xml.to_xml_report_string([suite], prettyprint=False, encoding="utf-8"))


def _case(result: Result, prefix: str | None) -> junit_xml.TestCase:
    # pytest's own names, so that a test keeps its history whichever file a CI service reads.
    *scopes, name = map(_legal, mangle_test_address(result.test))
    classname = ".".join([prefix, *scopes] if prefix else scopes)
    case = junit_xml.TestCase(name, classname, result.seconds, stdout=result.attempt)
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
