"""What a command does with its result: printing, gates, a picture and a report."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.window import Window, trailing_series
from streameval.cli import output
from streameval.cli.gates import Gate
from streameval.cli.options import OutputOptions
from streameval.errors import InputError, warn
from streameval.formatting import spell
from streameval.formatting.description import Description, Table
from streameval.inputs.settings import read_count
from streameval.metrics.keys import Key
from streameval.results.base import Result
from streameval.results.groups import GroupedResult
from streameval.results.series import describe_series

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
        self._in_json = outputs.as_json
        self._columns: Mapping[str, Sequence[str]] = {}
        names = ["standard input" if name == "-" else Path(name).name for name in inputs]
        self.title = ", ".join(names[:3]) + f" and {len(names) - 3:,} more" * (len(names) > 3)

    def tell(self, message: str) -> None:
        """Print a message on standard error, which the report shows too."""
        output.tell(message)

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
        if isinstance(total, Window):
            steps = partial(trailing_series, total, trailing)
            description = describe_series(steps, result, trailing, self.metrics)
            series = list(steps()) if self._plot or self._html else None
        else:
            description = result.describe(self.metrics)
        # JSON has the names under a key of their own, so it needs no note of them.
        lines = [[f"Shards: {spell.names(shards, 20)}"]] * bool(shards)
        table = Table((), lines, facts={"shards": shards, **(facts or {})}.copy)
        return self.of_result(result, description.with_blocks(table), series)

    def of_result(
        self,
        result: Result,
        description: Description,
        series: list[tuple[datetime, Any]] | None = None,
        threshold: float | None = None,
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

            self.save_plot(drawings_of(result if series is None else series))
        if self._html:
            from streameval.report import page

            content = page.body(result, description, series, self._least, self.metrics)
            notes = [message.text for message in output.transcript()]
            self._html.write_text(page.page(self.title, content, notes), "utf-8")
        return int(not all(met for met, _ in verdicts))

    def save_plot(self, drawings: list[Any]) -> None:
        from streameval.report.plots import figure_of

        assert self._plot
        figure = figure_of(drawings)
        figure.suptitle(
            spell.cut(spell.name(self.title), 60), fontsize="medium", color="0.4", parse_math=False
        )
        with warnings.catch_warnings(record=True) as caught:
            figure.savefig(self._plot)
        if any("missing from font" in str(warning.message) for warning in caught):
            warn("the picture's font lacks some letters of the names; --html shows them")
