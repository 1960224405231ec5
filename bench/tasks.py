"""`Ranking`, `Spans` and `Mean` against the libraries that a loop would otherwise keep.

python -m bench.tasks [SCALE], where a scale of 0.05 makes each job a twentieth of its size.
"""

import sys
import warnings

import numpy as np

import streameval as se
from bench.data import batched
from bench.harness import OURS, duration, race, table


def ranking(scale):
    """Each library gets its own form of input, made before the clock starts."""
    import ir_measures
    import ranx
    import torch
    import torchmetrics
    from torchmetrics import retrieval

    queries, width = round(100_000 * scale), 100
    random = np.random.default_rng(0)
    grades = random.integers(1, 4, (queries, width)) * (random.random((queries, width)) < 0.05)
    grades[:, 0] = np.maximum(grades[:, 0], 1)
    # Ranks stand in for the scores, since each library breaks ties in its own way.
    order = (random.normal(size=grades.shape) + grades / 2).argsort().argsort()
    scores = ((order + 1) / 128).astype(np.float32)
    batches = batched(256, grades, scores)
    names = [f"d{item}" for item in range(width)]
    qrels = {
        f"q{query}": {name: grade for name, grade in zip(names, row, strict=True) if grade}
        for query, row in enumerate(grades.tolist())
    }
    run = {f"q{q}": dict(zip(names, row, strict=True)) for q, row in enumerate(scores.tolist())}
    ids = np.arange(queries).repeat(width).reshape(grades.shape)
    tensors = [tuple(map(torch.from_numpy, batch)) for batch in batched(256, scores, grades, ids)]

    def ours():
        total = se.Ranking()
        for batch in batches:
            total.update(*batch)
        keys = ["average_precision", "ndcg_at_10", "reciprocal_rank", "recall_at_10"]
        return sum(total.compute().to_dict(keys).values())

    def with_ir_measures():
        measures = map(ir_measures.parse_measure, ["AP", "nDCG@10", "RR", "R@10"])
        return sum(ir_measures.calc_aggregate(list(measures), qrels, run).values())

    def with_ranx(qrels=qrels, run=run):
        measures = ["map", "ndcg@10", "mrr", "recall@10"]
        return sum(ranx.evaluate(ranx.Qrels(qrels), ranx.Run(run), measures).values())

    def with_torchmetrics():
        ndcg = retrieval.RetrievalNormalizedDCG(top_k=10)
        others = torchmetrics.MetricCollection(
            [
                retrieval.RetrievalMAP(),
                retrieval.RetrievalMRR(),
                retrieval.RetrievalRecall(top_k=10),
            ]
        )
        for output, truth, indexes in tensors:
            ndcg.update(output, truth, indexes)
            others.update(output, truth > 0, indexes)
        return float(ndcg.compute() + sum(others.compute().values()))

    with_ranx({"q0": qrels["q0"]}, {"q0": run["q0"]})  # so that compiling it is not timed
    peers = {"ir-measures": with_ir_measures, "ranx": with_ranx, "torchmetrics": with_torchmetrics}
    job = f"{queries:,} queries of {width} graded candidates: MAP, nDCG@10, MRR and recall@10"
    return job, race({OURS: ours, **peers})


def spans(scale):
    """Each tag is a string of its own, as when it is read from a file."""
    from seqeval.metrics import f1_score

    tokens, random = round(1_000_000 * scale), np.random.default_rng(0)
    names = np.array(
        ["O", *(f"{p}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for p in "BI")]
    )
    # As in CoNLL-2003, about a sixth of the tokens are in entities.
    truth = (1 + 2 * random.integers(4, size=tokens)) * (random.random(tokens) < 0.12)
    goes_on = (truth[:-1] > 0) & (random.random(tokens - 1) < 0.45)
    truth[1:][goes_on] = truth[:-1][goes_on] + 1
    predicted = np.where(random.random(tokens) < 0.03, random.integers(9, size=tokens), truth)
    ends = random.integers(5, 36, tokens // 5).cumsum()
    y_true, y_pred = (
        [one.tolist() for one in np.split(names[side], ends[ends < tokens])]
        for side in (truth, predicted)
    )

    def ours():
        total = se.Spans()
        total.update(y_true, y_pred)
        return total.compute().to_columns(["f1"])["f1"].sum()

    contenders = {OURS: ours, "seqeval": lambda: f1_score(y_true, y_pred, average=None).sum()}
    return f"{tokens:,} tokens of text tags: F1 per type", race(contenders)


def mean(scale):
    import torch
    from torcheval.metrics import Mean

    steps = round(100_000 * scale)
    # As a loss is: a tensor of no axes, which autograd tracks.
    losses = list(torch.rand(steps, generator=torch.manual_seed(0), requires_grad=True) * 2)

    def fed(total):
        for loss in losses:
            total.update(loss)
        return total.compute()

    contenders = {OURS: lambda: fed(se.Mean()).mean, "torcheval": lambda: fed(Mean()).item()}
    return f"The mean of a torch scalar a step, for {steps:,} steps", race(contenders)


JOBS = [ranking, spans, mean]


def run(scale=1.0):
    rows = []
    for job in JOBS:
        title, times = job(scale)
        ours = times.pop(OURS).seconds
        peers = "; ".join(f"{name} {duration(one.seconds)}" for name, one in times.items())
        lead = min(one.seconds for one in times.values()) / ours
        rows.append([title, duration(ours), peers, f"**{lead:.0f}x**"])
    table(["Workload", OURS, "Peers", "Against the fastest"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(*map(float, sys.argv[1:]))
