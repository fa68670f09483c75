"""Check results as JUnit XML, which CI systems display."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree as xml


class Case(NamedTuple):
    asset: str
    check: str
    outcome: str
    description: str


def write(path: Path, cases: Sequence[Case]) -> None:
    failures = sum(case.outcome == "FAIL" for case in cases)
    suites = xml.Element("testsuites")
    counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
    suite = xml.SubElement(suites, "testsuite", counts, name="fx-assets")
    for case in cases:
        element = xml.SubElement(suite, "testcase", classname=case.asset, name=case.check)
        if case.outcome == "FAIL":
            headline = case.description.partition("\n")[0]
            xml.SubElement(element, "failure", message=headline).text = case.description
        else:
            xml.SubElement(element, "system-out").text = case.description
    path.parent.mkdir(parents=True, exist_ok=True)
    xml.ElementTree(suites).write(path, "utf-8", xml_declaration=True)
