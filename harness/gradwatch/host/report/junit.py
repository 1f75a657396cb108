"""JUnit XML: a suite for each environment. A known bug is a skip, as pytest's xfail is."""

import itertools
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from gradwatch.host.report.text import printable, shorten
from gradwatch.host.results.runs import Assessed

_TAGS = {"known": "skipped", "changed": "failure", "failed": "failure", "error": "error"}


def junit_xml(
    assessed: Sequence[Assessed], seconds: Mapping[tuple[str, str], float] | None = None
) -> bytes:
    root = ElementTree.Element("testsuites", name="gradwatch")
    for name, results in itertools.groupby(assessed, lambda each: printable(each.environment)):
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        for environment, subject, state, text in results:
            test = ElementTree.SubElement(
                suite, "testcase", classname=f"tf-{name}", name=printable(subject)
            )
            test.set("time", f"{(seconds or {}).get((environment, subject), 0):.3f}")
            if state in _TAGS:
                message = shorten(printable(text), 300)
                ElementTree.SubElement(test, _TAGS[state], message=message).text = printable(text)
        suite.set("tests", str(len(suite)))
        suite.set("time", _total_time(suite))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root.set("time", _total_time(root))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _total_time(parent: ElementTree.Element) -> str:
    return f"{sum(float(child.attrib['time']) for child in parent):.3f}"
