"""JUnit XML: a suite for each environment. A known bug is a skip, as pytest's xfail is."""

import itertools
from collections.abc import Sequence
from xml.etree import ElementTree

from gradwatch.report.text import printable, shorten
from gradwatch.results.runs import Assessed

_TAGS = {"known": "skipped", "changed": "failure", "failed": "failure", "error": "error"}


def junit_xml(assessed: Sequence[Assessed]) -> bytes:
    root = ElementTree.Element("testsuites", name="gradwatch")
    for name, results in itertools.groupby(assessed, lambda each: printable(each.environment)):
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        for _, subject, state, text in results:
            test = ElementTree.SubElement(
                suite, "testcase", classname=f"tf-{name}", name=printable(subject)
            )
            if state in _TAGS:
                message = shorten(printable(text), 300)
                ElementTree.SubElement(test, _TAGS[state], message=message).text = printable(text)
        suite.set("tests", str(len(suite)))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
