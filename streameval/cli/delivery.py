"""What a command does with its result: printing, gates, a picture and a report."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.wrappers.nested import innermost
from streameval.accumulators.wrappers.window import Window, trailing_series
from streameval.cli import output
from streameval.cli.gates import Gate
from streameval.cli.options import OutputOptions
from streameval.errors import InputError, warn
from streameval.formatting import spell
from streameval.formatting.description import Description, TextTable
from streameval.formatting.results import description_of
from streameval.formatting.series import Series, describe_series
from streameval.formatting.worse import note_on_slices
from streameval.inputs.settings import read_count
from streameval.inputs.times import read_duration
from streameval.metrics.keys import Key
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.counts import OperatingPoint
from streameval.results.course import course_of
from streameval.results.groups import GroupedResult

if TYPE_CHECKING:  # the report needs Matplotlib, which is an extra and slow to import
    from streameval.report.blocks import Subject
    from streameval.report.plots import Drawing

_PICTURES = (".png", ".svg", ".pdf")


def check_paths(inputs: Sequence[str | Path], *outputs: Path | None) -> None:
    """Fail before a long read, and never save over an input."""
    paths, targets = [Path(name) for name in inputs if name != "-"], [p for p in outputs if p]
    for path in [*paths, *(target.resolve().parent for target in targets)]:
        path.stat()
    if list(inputs).count("-") > 1:
        raise InputError("standard input can be read only once")
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("two outputs would go to the same file")
    for target in targets:
        if target.exists() and any(target.samefile(path) for path in paths):
            raise InputError(f"that would overwrite the input {target}")


def scale_of(total: Accumulator) -> str:
    """What a threshold is compared with."""
    task = innermost(total)
    if not getattr(task, "from_logits", False):
        return "score"
    return "softmax probability" if isinstance(task, Multiclass) else "logit"


class Delivery:
    """Made before any row is read, so that a bad output flag fails at once."""

    def __init__(
        self, inputs: Sequence[str | Path], outputs: OutputOptions, state: Path | None = None
    ) -> None:
        plot, html, min_count = outputs.plot, outputs.html, outputs.min_count
        check_paths(inputs, plot, html, state)
        if plot and plot.suffix.lower() not in _PICTURES:
            raise InputError(f"--plot must end in one of {', '.join(_PICTURES)}")
        if plot or html:
            import_module("streameval.report")
        self._plot, self._html, self._min_count = plot, html, min_count
        self._least = 0 if min_count is None else read_count("--min-count", min_count)
        self._gates = [Gate.read(written) for written in outputs.require or ()]
        self.metrics = [written.strip() for written in outputs.metric or ()]
        self.keys = [*map(Key.parse, self.metrics), *(Key.parse(gate.key) for gate in self._gates)]
        self._in_json, self._saves = outputs.as_json, state is not None
        self._columns: Mapping[str, Sequence[str]] = {}
        self._files = ["standard input" if name == "-" else str(name) for name in inputs]
        names = [Path(name).name for name in self._files]
        self.title = ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")

    def name_columns(self, columns: Mapping[str, Sequence[str]]) -> None:
        """For the report: the columns that were read, by the argument of `update` that they fed."""
        self._columns = columns

    def of_accumulator(
        self, total: Accumulator, trailing: int = 1, facts: dict[str, Any] | None = None
    ) -> int:
        """For a `Window`, each step's line covers the `trailing` steps that end with it.

        `facts` are further keys for the JSON.
        """
        result, shards, series = total.compute(), sorted(total.shards), None
        if self._gates and not self._saves and not result.count:
            raise InputError("the state has no rows, so it can meet no gate")
        if isinstance(total, Window):
            steps = partial(trailing_series, total, trailing)
            step = read_duration("step", total.step)
            course = course_of(trailing_series(total, 1), result, step, trailing)
            description = describe_series(steps, result, trailing, course, self.metrics)
            if self._plot or self._html:
                series = Series(list(steps()), step, trailing, course)
        else:
            description = description_of(result, self.metrics)
        if isinstance(result, GroupedResult):
            description = description.with_blocks(note_on_slices(result, self._least))
        # JSON has the names under a key of their own, so it needs no note of them.
        lines = [[f"Shards: {spell.names(shards, 20)}"]] if shards else []
        table = TextTable((), lines, facts={"shards": shards, **(facts or {})}.copy)
        description = description.with_blocks(table)
        return self.of_result(result, description, series, shards=shards, scale=scale_of(total))

    def of_result(
        self,
        result: Result,
        description: Description,
        series: Series | None = None,
        threshold: float | None = None,
        shards: Sequence[str] = (),
        scale: str = "score",
    ) -> int:
        """Print it, save the picture and the report, and return the gates' exit status.

        `threshold` is the one at which a result of alarms was described.
        """
        if self._min_count is not None and not isinstance(result, GroupedResult):
            raise InputError("--min-count is about slices, so it needs --by when the rows are read")
        verdicts = [gate.check(result, self._least) for gate in self._gates]
        output.show(description, self._in_json)
        for met, line in verdicts:
            output.tell(line, "met" if met else "failed")
        if self._plot:
            from streameval.report.plots import drawings_of

            drawn = series or result
            self._save_plot(self._plot, drawings_of(drawn, threshold), drawn)
        if self._html:
            subject = self._subject(result, description, scale)
            subject = replace(subject, shards=shards, series=series, threshold=threshold)
            _save_report(self._html, subject)
        return int(not all(met for met, _ in verdicts))

    def of_choice(
        self,
        total: Accumulator,
        result: BinaryResult,
        description: Description,
        goal: str,
        point: OperatingPoint | None,
    ) -> None:
        """Print the `point` that meets a goal on `result`, which is `total`'s or one class's."""
        output.show(description, self._in_json)
        if self._plot:
            from streameval.report.curves import pr_result

            self._save_plot(self._plot, [partial(pr_result, result=result, point=point)])
        if self._html:
            from streameval.report.blocks import Choice

            subject = self._subject(result, description, scale_of(total))
            subject = replace(subject, shards=sorted(total.shards), choice=Choice(goal, point))
            _save_report(self._html, subject)

    def _subject(self, result: Result, description: Description, scale: str) -> "Subject":
        from streameval.report.blocks import Subject

        return Subject(
            result,
            description,
            self.title,
            command=output.command_line(),
            files=self._files,
            columns=self._columns,
            metrics=self.metrics,
            least_slice=self._least,
            scale=scale,
        )

    def _save_plot(self, path: Path, drawings: "list[Drawing]", drawn: object = None) -> None:
        """What is `drawn` decides the size."""
        from streameval.report.plots import figure_of, size_of

        figure = figure_of(drawings, size_of(drawn))
        figure.suptitle(
            spell.cut(spell.name(self.title), 60), fontsize="medium", color="0.4", parse_math=False
        )
        with warnings.catch_warnings(record=True) as caught:
            figure.savefig(path)
        if any("missing from font" in str(warning.message) for warning in caught):
            warn("the picture's font lacks some letters of the names; --html shows them")


def _save_report(path: Path, subject: "Subject") -> None:
    from streameval.report import page

    path.write_text(page.render(subject, output.transcript), "utf-8")
