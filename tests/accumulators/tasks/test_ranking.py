"""`Ranking` against trec_eval, scikit-learn, and the mean over all orders of ties."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from sklearn.metrics import average_precision_score, ndcg_score
from unit_laws import check_merge_laws

import streameval as se

TREC = {
    "average_precision": "map",
    "ndcg": "ndcg",
    "reciprocal_rank": "recip_rank",
    "r_precision": "Rprec",
    "precision": "set_P",
    "recall": "set_recall",
    "f1": "set_F",
    **{f"precision_at_{k}": f"P_{k}" for k in (1, 10, 1000)},
    **{f"recall_at_{k}": f"recall_{k}" for k in (3, 100)},
    **{f"hit_rate_at_{k}": f"success_{k}" for k in (1, 5)},
    **{f"average_precision_at_{k}": f"map_cut_{k}" for k in (5, 100)},
    **{f"ndcg_at_{k}": f"ndcg_cut_{k}" for k in (1, 10, 100)},
}


def ranking(*arguments, settings=None, **keywords):
    total = se.Ranking(**settings or {})
    total.update(*arguments, **keywords)
    return total


def queries(seed, size=40, width=12):
    random = np.random.default_rng(seed)
    grades = random.integers(4, size=(size, width)) * (random.random((size, width)) < 0.25)
    return grades, random.normal(size=(size, width)) + 0.3 * grades


@pytest.mark.parametrize("least", [1, 2])
@pytest.mark.parametrize("width", [8, 400])
def test_it_equals_trec_eval(width, least):
    random, qrels, run = np.random.default_rng(width), {}, {}
    for query in map(str, range(30)):
        judged, found = (random.permutation(width)[: random.integers(1, width + 1)] for _ in "ab")
        qrels[query] = {
            f"d{d}": int(random.integers(random.integers(1, 5) if width < 9 else 4)) for d in judged
        }
        run[query] = {f"d{d}": float(-rank) for rank, d in enumerate(found)}
    measures = {*TREC.values(), "iprec_at_recall"}
    expected = pytrec_eval.RelevanceEvaluator(qrels, measures, least).evaluate(run)
    given = {"query": list(run), "settings": {"min_relevance": least}}
    total = ranking(list(qrels.values()), ranked=[list(one) for one in run.values()], **given)
    backward = [dict(reversed(one.items())) for one in run.values()]
    assert total == ranking(list(qrels.values()), ranked=backward, **given)
    result = total.compute()
    columns = result.to_columns(TREC)
    for key, measure in TREC.items():
        each = [expected[query][measure] for query in columns["query"]]
        assert columns[key] == pytest.approx(each, abs=1e-12), key
        assert result.figure(key).value == pytest.approx(np.mean(each), abs=1e-12), key
    ends = [
        np.mean([one[f"iprec_at_recall_{level}.00"] for one in expected.values()]) for level in "01"
    ]
    assert result.interpolated_precision(2) == pytest.approx(ends)


@pytest.mark.parametrize("width", [12, 600])
def test_with_ties_it_equals_scikit_learn(width):
    grades, scores = queries(1, width=width)
    grades, scores = grades * 1.1, scores.round()
    result = ranking(grades, scores).compute()
    assert result.ndcg == pytest.approx(ndcg_score(grades, scores), abs=1e-12)
    for k in 1, 5, 100:
        assert result.figure(f"ndcg_at_{k}").value == pytest.approx(
            ndcg_score(grades, scores, k=k), abs=1e-12
        )
    each = [
        average_precision_score(g > 0, s) if g.any() else 0
        for g, s in zip(grades, scores, strict=True)
    ]
    assert result.average_precision == pytest.approx(np.mean(each), abs=1e-12)


def test_a_tie_gives_the_mean_over_its_orders():
    grades, keys = (
        [0, 2, 0, 1, 0],
        ["ndcg_at_3", "reciprocal_rank", "hit_rate_at_2", "recall_at_3", "r_precision"],
    )
    orders = [[0, *rest] for rest in itertools.permutations(range(1, 5))]
    expected = ranking([dict(enumerate(grades))] * 24, ranked=orders).compute().to_dict(keys)
    assert ranking([grades], [[2, 1, 1, 1, 1]]).compute().to_dict(keys) == pytest.approx(expected)


def test_the_forms_of_input_agree():
    _, scores = queries(2)
    index = np.arange(40) % 12
    expected = ranking(np.eye(12, dtype=int)[index], scores)
    order = np.argsort(-scores)
    assert expected == ranking(index, scores) == ranking(index[:, None], scores.astype(np.float32))
    assert (
        expected
        == ranking(index, ranked=order)
        == ranking([{i} for i in index], ranked=order.tolist())
    )
    assert expected == ranking([f"d{i}" for i in index], ranked=np.char.add("d", order.astype(str)))
    assert (
        ranking([[7, 9]], ranked=[[7, 1]], settings={"min_relevance": 2})
        .compute()
        .average_precision
        == 0.5
    )


def test_any_containers_of_ids():
    expected = ranking([[1], [2]], ranked=[[0, 1], [2, 3]])
    assert expected == ranking({"a": {1: 1}, "b": {2: 1}}.values(), ranked=[range(2), range(2, 4)])
    assert expected == ranking(
        pd.Series([[1], [2]]), ranked=pd.DataFrame({"a": [0, 2], "b": [1, 3]})
    )
    with pytest.raises(se.InputError, match="rows of 1 to 2 candidates"):
        ranking(pd.Series([[1, 0], [1]]), pd.Series([[1, 0], [1]]))


def test_padding_is_dropped():
    expected = ranking([[0, 1]], [[0.9, 0.1]])
    grades, scores = [[-1, 0, 1], [-1, -1, -1]], [[math.nan, 0.9, 0.1], [0, 0, 0]]
    mask = np.array(grades) >= 0
    assert ranking(grades, scores, mask=mask) == ranking([2, -100], scores, mask=mask) == expected
    assert ranking(np.ma.array(grades, mask=~mask), scores) == expected
    assert ranking([5], ranked=[[4, 5, -1, -1]], mask=[[1, 1, 0, 0]]) == expected
    assert ranking([5], ranked=np.ma.masked_less([[-1, 4, 5, -1]], 0)) == expected
    grouped = se.Grouped(se.Ranking())
    grouped.update(grades, scores, mask=mask, group=["a", None])
    assert grouped.compute().groups == ("a",)


def test_a_query_with_nothing_relevant():
    batch = [[1, 0], [0, 0]], [[0.9, 0.1]] * 2
    keys = ["count", "empty_queries", "ndcg", "precision_at_1"]
    assert list(ranking(*batch).compute().to_dict(keys).values()) == [2, 1, 0.5, 0.5]
    skipped = ranking(*batch, settings={"empty": "skip"}).compute()
    assert list(skipped.to_dict(keys).values()) == [1, 1, 1, 1]
    assert se.Ranking().compute().undefined["ndcg"] == "there are no queries"
    assert ranking([["a"]], ranked=[[]]).compute().to_dict(["count", "ndcg"]) == {
        "count": 1,
        "ndcg": 0,
    }


def test_grades_that_all_lie_below_one_say_nothing_of_relevance():
    result = ranking([[0.9, 0.1]], [[1, 0]]).compute()
    assert result.ndcg == 1 and "min_relevance" in result.undefined["average_precision"]
    assert (
        ranking([[0.9, 0.1]], [[1, 0]], settings={"min_relevance": 0.5}).compute().average_precision
        == 1
    )


@pytest.mark.parametrize("name", [None, int, str])
def test_the_merge_laws(name):
    batches = [
        (queries(seed, 6, 3 + seed % 2), {"query": name and [name(6 * seed + i) for i in range(6)]})
        for seed in range(6)
    ]
    check_merge_laws(se.Ranking, batches)


def test_equal_queries_take_no_more_memory():
    total, scores = se.Ranking(), np.arange(3.0)[None].repeat(30, axis=0)
    for _ in range(700):
        total.update(np.arange(30) % 3, scores)
    assert total.nbytes < 200_000
    result = total.compute()
    low, high = result.interval("hit_rate_at_1")
    assert result.count == 21_000 and total.nbytes < 500
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(2 / 9 / 21_000), rel=0.15)


def test_a_query_that_comes_again_counts_once_and_a_clash_is_refused():
    (grades, scores), ids = queries(3), np.arange(40)
    whole = ranking(grades, scores, query=ids)
    again = [0, 1, 1]
    total = ranking(grades[again], scores[again], query=again)
    assert total + whole == whole == se.merge([whole.to_bytes(), whole.to_bytes()])
    total.update(grades, scores, query=ids)
    with pytest.raises(se.InputError, match="query 0 came before with other content"):
        total.update([[1, 0], [3, 3]], [[1, 0], [1, 0]], query=[99, 0])
    with pytest.raises(se.MergeError, match="query 0 came before with other content"):
        total += ranking([[3, 3]], [[1, 0]], query=[0])
    with pytest.raises(se.InputError, match="an id to every query or to none"):
        total.update(grades, scores)
    with pytest.raises(se.InputError, match="integers or strings, not both"):
        total.update([0], [[1, 0]], query=["a"])
    assert total == whole
    total.update([0], [[1, 0]], query=[99])
    assert total.compute().count == 41


def test_an_id_is_unique_within_a_group_and_a_step():
    window = se.Window(se.Grouped(se.Ranking()), span="2m", step="1m")
    for time, group, index in (0, "a", 0), (0, "a", 0), (0, "b", 1), (60, "a", 1), (60, "a", 1):
        window.update([index], [[1, 0]], query=[7], group=group, time=time)
        window.compute()
    assert se.from_bytes(window.to_bytes()).compute().pooled.count == 3
    with pytest.raises(se.InputError, match="an id to every query or to none"):
        window.update([0], [[1, 0]], group="a", time=120)
    window.update([0], [[1, 0]], query=[7], group="a", time=120)
    assert (window.compute().count, window.expired) == (2, 2)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (([[1, 0], [1]], [[1, 0], [1]]), {}, "y_true has rows of 1 to 2 candidates: pad"),
        (([1, 0], [0.9, 0.1]), {}, "a row of candidates for each query"),
        (([[1, 0, 0]], [[0.9, 0.1]]), {}, r"y_true has shape \(1, 3\)"),
        (([[1, -1]], [[1, 0]]), {}, r"y_true at position \(0, 1\): -1 is not a grade.*mask="),
        (([[1, math.inf]], [[1, 0]]), {}, "inf is not a grade"),
        (([[0, 1]], [[1, math.nan]]), {"mask": [[0, 1]]}, r"y_score at position \(0, 1\): nan"),
        (([[0, 1]], [["a", "b"]]), {}, "'a' is a string"),
        (([2], [[1, 0]]), {}, "2 is not the position of one of the 2 candidates"),
        (([1], [[1, 0]]), {"mask": [[1, 0]]}, "a candidate that mask drops"),
        (([1], [[1, 0]]), {"mask": [[1, 2]]}, "neither True nor False"),
        (([1], [[1, 0]]), {"query": [1, 2]}, "must have 1 ids"),
        (([1], [[1, 0]]), {"query": [0.5]}, "neither a string nor an integer"),
        (([1],), {}, "pass either"),
        (
            ([{"a"}],),
            {"ranked": [["a", "b", "a"]]},
            r"ranked at position \(0, 2\): 'a' is retrieved twice",
        ),
        (([{"a": -1}],), {"ranked": [["b"]]}, "-1 is not a grade"),
        (([{"a"}],), {"ranked": [{"a": math.nan}]}, "nan is missing"),
        (([{"a"}],), {"ranked": [{"a", "b"}]}, "is not a list of ids, best first"),
        (([{"a"}],), {"ranked": ["a"]}, "is not a list of ids, best first"),
        (([{"a"}],), {"ranked": [["a"], ["b"]]}, "y_true has 1 queries, but ranked has 2"),
        (([{"7"}],), {"ranked": [[7]]}, "7 can never equal a relevant id such as '7'"),
        (([[0, 1, 0]],), {"ranked": [[1, 2]]}, "looks like flags"),
        ((np.array([[7, 0, 0]]),), {"ranked": [[7, 2]]}, "padded with the id 0"),
        (([-100],), {"ranked": [[7, 2]]}, "-100 is neither an id.*mask="),
        (([7],), {"ranked": [[3.0, 0.25]]}, "0.25 is not whole, so it looks like a score"),
        (([7],), {"ranked": [[(7, 0.9)]]}, "pass the ids alone"),
        (({"q": {"a": 1}},), {"ranked": {"q": {"a": 1}}}, "a list with an entry for each query"),
    ],
)
def test_bad_input_changes_nothing(arguments, keywords, message):
    total = ranking([0], [[1, 0]])
    with pytest.raises(se.InputError, match=message):
        total.update(*arguments, **keywords)
    assert total == ranking([0], [[1, 0]])


@pytest.mark.parametrize(
    "settings", [{"min_relevance": 0}, {"min_relevance": "1"}, {"empty": "pos"}]
)
def test_bad_settings(settings):
    with pytest.raises(se.InputError, match=next(iter(settings))):
        se.Ranking(**settings)


@pytest.mark.parametrize("size", [300, 3000])
def test_intervals_resample_queries_and_ids_pair_them(size):
    (grades, scores), ids = queries(4, size), np.arange(size)
    better = scores + 0.1 * grades
    a, b = ranking(grades, scores, query=ids), ranking(grades[::-1], better[::-1], query=ids[::-1])
    old, new = (side.compute().to_columns(["ndcg"])["ndcg"] for side in (a, b))

    def width(each):
        return pytest.approx(2 * 1.96 * each.std() / math.sqrt(size), rel=0.15)

    assert np.ptp(a.compute().interval("ndcg")) == width(old)
    paired, unpaired = (
        se.compare(a, b),
        se.compare(ranking(grades, scores), ranking(grades, better)),
    )
    assert paired.paired and np.ptp(paired.interval("delta_ndcg")) == width(new - old)
    assert not unpaired.paired and np.ptp(unpaired.interval("delta_ndcg")) == width(old * 2**0.5)
    assert f"Paired, by resampling {size:,} queries" in str(paired)
    with pytest.raises(se.InputError, match="whose empty differs"):
        se.compare(a, se.Ranking(empty="skip"))


@pytest.mark.parametrize(
    "key", ["macro_reciprocal_rank", "micro_ndcg_at_3", "weighted_recall_at_2", "r_precision"]
)
def test_classes_are_not_queries(key):
    for task in se.Multiclass(3), se.Multilabel(3):
        with pytest.raises(se.InputError, match="use Ranking"):
            task.compute().to_dict([key])


@pytest.mark.parametrize("mark", [-1, -100, None, math.nan])
def test_padding_in_lists_of_ids_is_neither_relevant_nor_retrieved(mark):
    relevant, ranked = [[5, mark, mark], [1, 2, 3]], [[4, 5, mark, mark], [3, 9, 8, mark]]
    expected = ranking([[5], [1, 2, 3]], ranked=[[4, 5], [3, 9, 8]])
    assert ranking(relevant, ranked=ranked) == expected
    assert ranking(np.array(relevant), ranked=np.array(ranked)) == expected
    assert ranking([5, mark], ranked=ranked, mask=[1, 0]) == ranking([5], ranked=[[4, 5]])


def test_a_mark_that_has_a_grade_is_an_id():
    assert ranking([{-1: 1}], ranked=[[4, -1]]) == ranking([7], ranked=[[4, 7]])


def test_map_leads_to_its_key():
    with pytest.raises(se.InputError, match="MAP of queries is average_precision"):
        se.Ranking().compute().to_dict(["map"])
