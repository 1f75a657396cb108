"""JUnit XML: a suite for each environment. A known bug is a skip, as pytest's xfail is."""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from gradwatch.report.text import printable, shorten
from gradwatch.results.assessment import failure_of
from gradwatch.results.records import CaseResult, Document


def junit_xml(documents: Sequence[Document], baselines: Mapping[str, Document]) -> bytes:
    root = ElementTree.Element("testsuites", name="gradwatch")
    for document in documents:
        name = printable(document.name)
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        recorded = baselines[document.name].cases if document.name in baselines else {}
        for case_id, result in document.cases.items():
            test = ElementTree.SubElement(
                suite, "testcase", classname=f"tf-{name}", name=printable(case_id)
            )
            tag, text = _element_for(result, recorded.get(case_id))
            if tag:
                message = shorten(printable(text), 300)
                ElementTree.SubElement(test, tag, message=message).text = printable(text)
        suite.set("tests", str(len(suite)))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _element_for(result: CaseResult, baseline: CaseResult | None) -> tuple[str | None, str]:
    if result.verdict == "error":
        return "error", result.reason or ""
    if failure := failure_of(result, baseline):
        return "failure", failure
    return None if result.verdict == "unaffected" else "skipped", result.describe()
