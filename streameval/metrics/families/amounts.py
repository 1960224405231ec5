"""The counts themselves."""

from streameval.metrics.record import ANY_CLASSES, Formula, Metric, Shown

_NO_INTERVAL = "it describes these rows, and estimates nothing"


def _amount(name: str, meaning: str, better: bool) -> Metric:
    return Metric(
        name=name,
        meaning=meaning,
        of_part=Formula(lambda parts: getattr(parts.counts, name), _NO_INTERVAL),
        needs_true_negatives=name == "tn",
        in_averages=None,
        range=(0, float("inf")),
        better="higher" if better else "lower",
        unit="amount",
        shown=Shown.STANDARD,
    )


COUNT = Metric(
    name="count",
    heading="rows",
    meaning="The weight of all rows, which is their number if they have no weights.",
    of_part=Formula(lambda parts: parts.counts.total, _NO_INTERVAL),
    of_whole=Formula(lambda data: data.count, _NO_INTERVAL),
    whole_tasks=ANY_CLASSES,
    in_averages=None,
    range=(0, float("inf")),
    better=None,
    depends_on_share=False,
    unit="amount",
    shown=Shown.STANDARD,
)
EXACT = Metric(
    name="exact",
    meaning="False once `max_bytes` has made distinct scores share a cell.",
    of_part=Formula(lambda parts: parts.exact, _NO_INTERVAL, reads_scores=True),
    in_averages="all",
    depends_on_share=False,
    better=None,
    unit="amount",
)

METRICS = (
    COUNT,
    _amount("tp", "True positives: the positives that are flagged.", True),
    _amount("fp", "False positives: the negatives that are flagged.", False),
    _amount("fn", "False negatives: the positives that are not flagged.", False),
    _amount("tn", "True negatives: the negatives that are not flagged.", True),
    EXACT,
)
