"""Tagged sentences, in which a predicted span is right only if its ends and its type all are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streameval import core
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Ignore
from streameval.accumulators.tasks import base
from streameval.accumulators.tasks.units import UnitAccumulator, UnitTask
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label, Vocabulary, as_label, listing
from streameval.inputs.settings import bad_setting, read_named_classes
from streameval.inputs.shapes import one_output
from streameval.inputs.units import sentences
from streameval.inputs.units.sentences import Sentences
from streameval.inputs.units.tags import SCHEMES, Tag, outside_tag, read_scheme, read_tag
from streameval.metrics.lazy import lazy
from streameval.metrics.units.spans import SpansSetup
from streameval.results.units.spans import SpansResult
from streameval.state.saving.encoding import require
from streameval.state.units.records import FIELDS, LABEL, TRUTH, Layout, Ragged, Units

_LAYOUT: Layout = {
    FIELDS: {"tokens": np.int32, "right_tokens": np.int32, TRUTH: np.int64},
    "spans": dict.fromkeys([LABEL, "tp", "fp", "fn"], np.int32),
}
_SKIPPED, _UNKNOWN = -1, 2**31 - 1

_MISSING = Problem("missing_label", "is missing (NaN), or is not a tag")
_UNNAMED = Problem(
    "unknown_class", "is a number", "say which tag each number is, as in tags=id2label", "tags"
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SpansTask(UnitTask[SpansResult]):
    """A record counts a sentence's tokens, and its spans by type. The types are the classes."""

    RESULT = SpansResult
    ARGUMENTS = ("y_true", "y_pred", "y_score", "mask", "class_axis")
    FITS_TABLE = True
    KEEPS_ARGMAX = True

    tags: tuple[str, ...] | dict[int, str] | None
    scheme: str | None

    @property
    def layout(self) -> Layout:
        return _LAYOUT

    @lazy
    def _numbered(self) -> Mapping[int, str]:
        return self.tags if isinstance(self.tags, dict) else dict(enumerate(self.tags or ()))

    @lazy
    def _texts(self) -> Mapping[Label | None, str]:
        """The declared tags, by their numbers and by their own text."""
        return {label: text for number, text in self._numbered.items() for label in (number, text)}

    @lazy
    def _skipped(self) -> frozenset[Label]:
        """The labels of `ignore`, by number and by text."""
        declared = (pair for pair in self._numbered.items() if {*pair} & {*self.ignored})
        return frozenset(self.ignored).union(*declared)

    def tag_of(self, label: Label | None) -> tuple[str, Tag] | Problem:
        """The text and the meaning of a label, or why it is no tag."""
        text = self._texts.get(label) if self.tags else label
        if label is None:
            return _MISSING
        if text is None:
            fault = f"is not one of the tags ({listing(list(self._numbered.values()))})"
            return Problem("unknown_class", fault, "if it marks padding, pass ignore", "tags")
        if not isinstance(text, str):
            return _UNNAMED
        tag = read_tag(text, self.scheme)
        if not isinstance(tag, Problem):
            return text, tag
        # A model may predict a tag such as [PAD] where the truth is a real one.
        return (text, outside_tag(text)) if label in self._skipped else tag

    def declared_types(self) -> tuple[str, ...]:
        """Those of the declared tags, sorted. Refuses one that is no tag."""
        types = set()
        for text in self._numbered.values():
            if isinstance(found := self.tag_of(text), Problem):
                raise InputError(found.about(f"tags: {describe(text)}"))
            types.add(found[1].type)
        return tuple(sorted(filter(None, types)))

    def _predictions(self, y_pred: object, y_score: object, class_axis: object) -> Sentences:
        argument = "y_pred" if y_score is None else "y_score"
        output = sentences.as_sentences(argument, one_output(y_score, y_pred))
        if not sentences.holds_scores(output):
            return sentences.read_tokens(argument, output)
        if not self.tags:
            fault = "scores need tags, to say which tag each column is"
            raise bad_setting("tags", fault, "pass a list of them, or the model's id2label")
        return sentences.read_best_tags(output, list(self._numbered.values()), class_axis)

    def prepare(
        self,
        labels: Vocabulary,
        y_true: Any,
        y_pred: object = None,
        y_score: object = None,
        mask: object = None,
        class_axis: object = None,
    ) -> tuple[Units, Vocabulary]:
        truth = sentences.read_tokens("y_true", y_true)
        predicted = self._predictions(y_pred, y_score, class_axis)
        predicted.require_shape_of(truth)
        tags: dict[tuple[str, Tag], int] = {}
        true_numbers = truth.spread(self._numbers(truth, tags, self._skipped))
        numbers = predicted.spread(self._numbers(predicted, tags, frozenset()))
        if mask is not None:
            true_numbers[~sentences.read_kept(mask, truth)] = _SKIPPED
        for side in truth, predicted:
            if side.hidden is not None:
                true_numbers[side.hidden] = _SKIPPED

        types = _in_order_of_ids({tag.type for _, tag in tags if tag.type}, labels)
        places: dict[str | None, int] = {None: -1} | {name: at for at, name in enumerate(types)}
        meanings = [(tag.role, places[tag.type], tag.digest) for _, tag in tags]
        scheme = SCHEMES[self.scheme][0]
        found = core.count_spans(truth.starts, true_numbers, numbers, meanings, scheme)
        if isinstance(found, int):
            side = truth if true_numbers[found] == _UNKNOWN else predicted
            problem = self.tag_of(as_label(side.value_at(found)))
            assert isinstance(problem, Problem)
            side.refuse(found, problem)

        tokens, right_tokens, digests, starts, own_types, tp, fp, fn = found
        present = [types[at] for at in np.flatnonzero(np.bincount(own_types)).tolist()]
        labels = labels.admit(present, self.validate_label, "the type", InputError)
        ids = np.array([labels.id_of(name) or 0 for name in types], np.int32)
        spans = Ragged(starts, {LABEL: ids[own_types], "tp": tp, "fp": fp, "fn": fn})
        fields = {"tokens": tokens, "right_tokens": right_tokens, TRUTH: digests}
        groups, copies = np.zeros(len(tokens), np.int64), (tokens > 0).astype(np.int64)
        return Units(fields, {"spans": spans}, groups, copies), labels

    def _numbers(
        self, side: Sentences, tags: dict[tuple[str, Tag], int], skipped: frozenset[Label]
    ) -> list[int]:
        """For each distinct value of a side, its number among the `tags`, which it extends."""
        numbers = []
        for value in side.distinct:
            if self.tags and type(value) is int and value not in self._texts:
                numbers.append(_SKIPPED if value in skipped else _UNKNOWN)  # as most of a range
            elif (label := as_label(value)) in skipped:
                numbers.append(_SKIPPED)
            elif isinstance(tag := self.tag_of(label), Problem):
                numbers.append(_UNKNOWN)
            else:
                numbers.append(tags.setdefault(tag, len(tags)))
        return numbers

    def validate_label(
        self, label: Label, known: Sequence[Label], others: Sequence[object] = ()
    ) -> Problem | None:
        if not isinstance(label, str):
            return Problem("unknown_class", "is no type of span, since it is not text")
        return super().validate_label(label, known, others)

    def check(self, units: Units, labels: Vocabulary) -> None:
        tokens, right = units.fields["tokens"], units.fields["right_tokens"]
        spans = units.tables["spans"]
        require(
            units.ids is None and ((tokens > 0) & (right >= 0) & (right <= tokens)).all(), "tokens"
        )
        require(all((spans[name] >= 0).all() for name in ("tp", "fp", "fn")), "spans")

    def setup(self, labels: Vocabulary) -> SpansSetup:
        classes, found = self.classes or tuple(labels.names), self.classes is None
        return SpansSetup("Spans", classes, noun="type", found=found, scheme=self.scheme)


def _in_order_of_ids(types: set[str], labels: Vocabulary) -> list[str]:
    """Those that are known, and then the others, as they would be admitted."""
    ids = {name: labels.id_of(name) for name in types}
    return sorted(types, key=lambda name: (ids[name] is None, ids[name] or 0, name))


def _read_tags(tags: object) -> tuple[str, ...] | dict[int, str] | None:
    """A mapping whose keys count from 0 is the same as a list."""
    if tags is None:
        return None
    if np.isscalar(tags):
        raise bad_setting("tags", f"tags must be a list or an id2label, not {describe(tags)}")
    names, labels = read_named_classes(tags, 1, "tags")
    if not isinstance(names[0], str):
        raise bad_setting("tags", f"tags must be text, such as B-PER, not {describe(names[0])}")
    texts = tuple(map(str, names))
    return (
        texts
        if labels is None or isinstance(labels, range)
        else dict(zip(labels, texts, strict=True))
    )


class Spans(UnitAccumulator[SpansResult], saved_as="Spans"):
    """Precision, recall and F1 of whole spans, such as named entities, from a tag per token.

    `tags` names integer labels and the columns of scores, as a list or an `id2label`. With no
    `scheme`, spans are those of conlleval, and of seqeval by default. With "IOB1", "IOB2", "IOE1",
    "IOE2", "IOBES" or "BILOU", ill-formed spans do not count, as in seqeval's strict mode.
    Tokens whose true label is `ignore` are taken out, so that their neighbours meet.

    >>> total = Spans()
    >>> total.update([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    >>> result = total.compute()
    >>> result.f1, result["LOC"].f1, result.accuracy
    (0.5, 1.0, 0.75)
    """

    tags = Setting[tuple[str, ...] | dict[int, str] | None]("The declared tags, or None.")
    scheme = Setting[str | None]("The scheme whose rules a span must follow, or None.")
    ignore = Setting[Ignore]("The true label whose tokens are skipped, several, or None.")

    def __init__(
        self,
        tags: Sequence[str] | Mapping[Any, str] | None = None,
        *,
        scheme: str | type | None = None,
        ignore: base.Labels = -100,
    ) -> None:
        task = SpansTask(
            tags=_read_tags(tags), scheme=read_scheme(scheme), ignore=base.read_ignore(ignore)
        )
        super().__init__(replace(task, classes=task.declared_types() or None))

    def update(
        self,
        y_true: object,
        y_pred: object = None,
        *,
        y_score: object = None,
        mask: object = None,
        class_axis: int | None = None,
    ) -> None:
        """Add sentences of true and predicted tags, as (sentences, tokens) or lists. O(tokens).

        `y_score`, of shape (sentences, tokens, tags), predicts its argmax. `class_axis` says where
        the tags lie, if they are not last. A False in `mask` skips a token, or a whole sentence.
        """
        self._add(y_true, y_pred=y_pred, y_score=y_score, mask=mask, class_axis=class_axis)
