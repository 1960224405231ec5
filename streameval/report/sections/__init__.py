"""The sections of a report: one for each question that its reader has."""

from streameval.report.blocks import Section, Subject
from streameval.report.sections import alarms, classifier, comparison, origin, units
from streameval.results.binary import BinaryResult
from streameval.results.classifier import ClassifierResult
from streameval.results.comparison import Comparison


def sections(subject: Subject) -> list[Section]:
    """The terminal's description is always one of their blocks, whole."""
    result = subject.result
    if subject.choice and isinstance(result, BinaryResult):
        return [*classifier.chosen(subject, result, subject.choice), origin.section(subject)]
    if isinstance(result, ClassifierResult) and result.data.setup.has_own_formulas:
        return [*units.sections(subject, result), origin.section(subject)]
    if isinstance(result, ClassifierResult):
        return [*classifier.sections(subject, result), origin.section(subject)]
    if isinstance(result, Comparison):
        return [*comparison.sections(subject, result), origin.section(subject)]
    return [alarms.section(subject, result), origin.section(subject)]
