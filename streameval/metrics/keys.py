"""Keys, which name one number each. No other module takes a key's text apart."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.settings import read_count, read_number
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.families.rates import ACCURACY, TOP_K_ACCURACY
from streameval.metrics.record import Metric, Shown
from streameval.metrics.support import lacks_true_negatives

Averaging: TypeAlias = Literal["macro", "micro", "weighted"]

AVERAGES: tuple[Averaging, ...] = get_args(Averaging)

_NUMBER = r"[0-9]{1,19}(?:\.[0-9]{1,30})?(?:e[-+]?[0-9]{1,3})?"
_FORM = re.compile(
    r"(?:(?P<side>a|b|delta)_)?(?P<scope>pooled_|groupwise_)?(?P<confidence>confidence_)?"
    r"(?:(?P<average>macro|micro|weighted)_)?"
    r"(?P<metric>[^/]*?)(?P<bounds>_bounds)?(?:_(?P<end>low|high))?(?:/(?P<part>.*))?",
    re.DOTALL,
)


class Key(NamedTuple):
    """`[a_|b_|delta_][pooled_|groupwise_][confidence_|average_]metric[_bounds][_low|_high][/part]`"""

    metric: Metric
    parameter: str = ""  # as it was written
    side: str | None = None
    pooled: bool = False
    confidence: bool = False
    average: Averaging | None = None
    bounds: bool = False
    end: Literal["low", "high"] | None = None
    part: str | None = None
    groupwise: bool = False

    @classmethod
    def parse(cls, text: object) -> "Key":
        return _parse(str(text))

    @classmethod
    def with_number(cls, metric: Metric, number: Any, called: str | None = None) -> "Key":
        """For a parameter that was passed as an argument."""
        assert metric.parameter
        symbol, low, high, whole = metric.parameter
        if whole:
            return cls(metric, str(read_count(called or symbol, number, int(low), int(high))))
        return cls(metric, repr(read_number(called or symbol, number, low, high)))

    def but(self, **changes: Any) -> "Key":
        return _changed(self, **changes)

    @property
    def both_ends(self) -> tuple["Key", "Key"]:
        return self.but(end="low"), self.but(end="high")

    @property
    def arguments(self) -> tuple[float, ...]:
        """What its formula takes after the data."""
        if not self.metric.parameter:
            return ()
        return (int(self.parameter) if self.metric.parameter.whole else float(self.parameter),)

    @property
    def settings(self) -> dict[str, Any]:
        """Those that a task must be made with, if it is to answer this key."""
        if self.metric is TOP_K_ACCURACY:
            return {"top_k": self.arguments}
        names = self.metric.setting, self.confidence and "confidence"
        return {name: True for name in names if name}

    def __str__(self) -> str:
        words = (
            self.side,
            "pooled" if self.pooled else None,
            "groupwise" if self.groupwise else None,
            "confidence" if self.confidence else None,
            self.average,
            self.metric.name.format(self.parameter),
            "bounds" if self.bounds else None,
            self.end,
        )
        return "_".join(filter(None, words)) + ("" if self.part is None else f"/{self.part}")

    def _named(self, name: str) -> str:
        name = name or self.metric.name.replace("_", " ")
        words = (
            self.side,
            "pooled" if self.pooled else None,
            "groupwise" if self.groupwise else None,
            "confidence" if self.confidence else None,
            self.average,
            name.format(self.parameter),
            "" if self.part is None else f"of {self.part}",
            self.end and f"({self.end} {'bound' if self.bounds else 'end'})",
        )
        return " ".join(filter(None, words))

    @property
    def title(self) -> str:
        return self._named(self.metric.title)

    @property
    def heading(self) -> str:
        """A short title, for the top of a column."""
        return self._named(self.metric.heading or self.metric.title)


@lru_cache(4096)
def _changed(key: Key, **changes: Any) -> Key:
    """Cached, since every read of an average makes a key, and `_replace` is slow."""
    return key._replace(**changes)


@cache
def shown(level: Shown, has_scores: bool = True) -> tuple[Key, ...]:
    """The keys of a binary problem that appear at this level without being asked for."""
    return tuple(
        Key(metric)
        for metric in CATALOGUE.values()
        if metric.shown >= level
        and metric.of_part
        and (has_scores or not metric.of_part.reads_scores)
    )


def standard(data: Datasets) -> tuple[Key, ...]:
    """The keys of the `to_dict()` of one of these binary problems."""
    keys = shown(Shown.STANDARD, data.setup.has_scores)
    if lacks_true_negatives(data.parts.unsupported):
        return tuple(key for key in keys if not key.metric.needs_true_negatives)
    return keys


def overall(setup: Setup, metric: Metric) -> Key:
    """The key of a metric in a whole result: its own, or with classes their macro average."""
    return Key(metric, average=None if setup.is_binary else "macro")


def headline(setup: Setup) -> list[Key]:
    """The few keys that stand for a whole result where there is little room."""
    if setup.headline:
        return list(map(Key.parse, setup.headline))
    keys = [overall(setup, key.metric) for key in shown(Shown.HEADLINE, setup.has_scores)]
    return [Key(ACCURACY), *keys] if setup.exclusive else keys


def settings_for(keys: Iterable[Key], classes: int) -> dict[str, Any]:
    """Those that a task with so many classes must be made with, if it is to answer all the keys."""
    each = [key.settings for key in keys]
    settings = {name: value for one in each for name, value in one.items() if name != "top_k"}
    # The top 1, and the top of all classes, need no count of their own.
    top_k = sorted({k for one in each for k in one.get("top_k", ()) if 1 < k < classes})
    return settings | ({"top_k": top_k} if top_k else {})


@lru_cache(4096)
def _parse(text: str) -> Key:
    found = _FORM.fullmatch(text)
    assert found
    side, scope, confidence, average, name, bounds, end, part = found.groups()
    key = _metric_named(name)
    if key is None:
        raise InputError(f"unknown key {describe(text)}; {_nearest(found)}")
    return key.but(
        side=side,
        pooled=scope == "pooled_",
        groupwise=scope == "groupwise_",
        confidence=bool(confidence),
        average=average,
        bounds=bool(bounds),
        end=end,
        part=part,
    )


def _metric_named(name: str) -> Key | None:
    number = re.search(_NUMBER, name)
    if name in CATALOGUE and not CATALOGUE[name].parameter:
        return Key(CATALOGUE[name])
    if not number or not (metric := CATALOGUE.get(name.replace(number[0], "{}", 1))):
        return None
    value = int(number[0]) if number[0].isdigit() else float(number[0])
    checked = Key.with_number(metric, value, f"the number in {describe(name)}")
    return checked if metric.parameter and metric.parameter.whole else Key(metric, number[0])


def _nearest(found: re.Match[str]) -> str:
    import difflib  # a tenth of the import time, and needed only here

    given = found["metric"].lower().replace("@", "_at_").replace("-", "_").replace(" ", "_")
    before, after = found.string[: found.start("metric")], found.string[found.end("metric") :]
    # Classifiers, searches and detectors each have a figure that is called mAP.
    if at := re.fullmatch(r"map(_at_[0-9]{1,9})?", given):
        usual = f"average_precision{at[1]}" if at[1] else "macro_average_precision"
        of_boxes = given.replace("_at", "")
        usual, of_boxes = (describe(before + name + after) for name in (usual, of_boxes))
        return f"did you mean {usual} or, for boxes, {of_boxes}?"
    if given == "loss":
        return f"did you mean {describe(before + 'log_loss' + after)} or, for Mean, 'mean'?"
    given = re.sub(r"^m?rr(?=_at_)", "reciprocal_rank", given)
    # Elsewhere the average is written as in f1_macro or mean_iou.
    if moved := re.fullmatch(r"(.+)_(macro|micro|weighted)|(?:mean_|m(?=iou$))(.+)", given):
        given, before = moved[1] or moved[3], f"{before}{moved[2] or 'macro'}_"
    number = re.search(_NUMBER, given)
    names: dict[str, str] = {}
    for metric in CATALOGUE.values():
        usual = "10" if metric.parameter and metric.parameter.whole else "0.5"
        fits = number and (number[0].isdigit() or usual != "10")
        if number and metric.parameter and float(number[0]) > metric.parameter.high:
            fits = False
        key = Key(metric, number[0] if number and fits else usual)
        # A meaning gives the metric's other names with a capital letter, as MRR or Jaccard.
        others = re.findall(r"(?<=[a-z:] )[A-Z]\w\w+", metric.meaning)
        for name in str(key), key.heading.replace(" ", "_"), *others:
            names.setdefault(name.lower(), str(key))
    close = dict.fromkeys(names[name] for name in difflib.get_close_matches(given[:100], names))
    if not close:
        return f"some are {', '.join(map(str, shown(Shown.STANDARD)))}"
    return f"did you mean {' or '.join(describe(before + name + after) for name in close)}?"
