"""What a Lightning step returns, as the rows of one template."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.nested import intake_of
from streameval.errors import InputError
from streameval.integrations.templates import (
    ARGUMENTS,
    NamedTemplate,
    first_argument,
    judges_outputs,
)
from streameval.integrations.torch.padding import (
    KEEP_THE_BATCH_AXIS,
    Padding,
    batch_length,
    has_rows,
    without_last,
)
from streameval.integrations.torch.rows import RankRows

Output: TypeAlias = str | Callable[[Any], Any] | None

_FROM_A_STEP = (*ARGUMENTS, "class_axis", "flatten")
_OUTPUTS = "y_score", "y_pred", "ranked"
_MIXED_WITH_PADDING = (
    "one value stands for a batch in which the sampler repeated rows. Return a value for each "
    "row, give the loader drop_last=True, or pass drop_padding=False to let those rows count"
)


class LoaderPass:
    """One template's rows of one pass over one dataloader, on this rank."""

    def __init__(self, template: Accumulator) -> None:
        self.rows, self._first = RankRows(template), first_argument(template)
        self.padding: Padding | None = None  # looked up for the first rows
        self.share: int | None = None
        # On resuming, a loader with no state starts over while the batch numbers go on.
        self.first_batch: int | None = None
        self.why_undefined = ""

    def without_padding(self, batch: dict[str, Any], batch_idx: int) -> dict[str, Any]:
        """The arguments of `update` for a step's rows. Empty if the step has no rows that count."""
        padding, column = self.padding, batch[self._first]
        if padding is None or padding.batch is None or padding.rows is None:
            return batch
        length, number = batch_length(column), batch_idx - (self.first_batch or 0)
        if length > padding.batch:  # the step may have gathered the rows of all ranks
            self.share = None
        if not padding.repeated or number != (padding.rows - 1) // padding.batch:
            return batch
        if padding.last == padding.repeated:
            return {}
        if self._first == "values" and not has_rows(column):
            self.why_undefined = self.why_undefined or _MIXED_WITH_PADDING
            return batch
        if length != padding.last:
            fault = f"the last batch has {padding.last} rows, but {self._first} has length {length}"
            self.rows.refuse(InputError(f"{fault}. {KEEP_THE_BATCH_AXIS}"))
            return {}
        return without_last(batch, length, padding.repeated)


def arguments_of_step(outputs: Any, output: Output, named: NamedTemplate) -> dict[str, Any]:
    """Those of the template's `update` in what a step returned. Empty if it takes no part."""
    template = named.template
    if callable(output):
        outputs = output(outputs)
    if not isinstance(outputs, Mapping):
        outputs = {} if outputs is None else {"loss": outputs}
    if isinstance(output, str):
        if output not in outputs:
            return {}
        outputs = _of_head(outputs, output, template)
    if named.name and named.name in outputs:
        outputs = _of_head(outputs, named.name, template)
    elif not (named.name or judges_outputs(template) or "values" in outputs) and "loss" in outputs:
        outputs = _of_head(outputs, "loss", template)
    if first_argument(template) not in outputs:
        return {}
    intake = intake_of(template)
    # What only another template takes is left to that one. Any other argument may be refused.
    taken = {*intake.task.ARGUMENTS, "sample_weight", "mask"}
    taken |= {*_OUTPUTS[:2], "class_axis", "flatten"} if judges_outputs(template) else set()
    taken |= {"group"} if intake.max_groups else set()
    taken |= {"time"} if intake.clock.step else set()
    return {name: outputs[name] for name in _FROM_A_STEP if name in outputs and name in taken}


def _of_head(outputs: Mapping[str, Any], name: str, template: Accumulator) -> Mapping[str, Any]:
    """The entry is a dict of arguments, or the output or values that go with those beside it."""
    head = outputs[name]
    if isinstance(head, Mapping) and first_argument(template) in head:
        return head
    shared = {key: value for key, value in outputs.items() if key not in (*_OUTPUTS, name)}
    if isinstance(head, Mapping):
        return {**shared, **head}
    if judges_outputs(template):
        return {**shared, "y_score": head}
    if not has_rows(head):  # the weights and the mask of the rows have gone into it already
        shared = {key: shared[key] for key in shared if key not in ("sample_weight", "mask")}
    return {**shared, "values": head}
