"""Every rank's loader is made in this one process, so that many shapes of loader can be tried."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("accelerate")

from accelerate.data_loader import prepare_data_loader, skip_first_batches
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

import streameval as se
from streameval.integrations.torch import Metric, padding_mask


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(range(self.rows))


class SizedStream(Stream):
    def __len__(self):
        return self.rows


LOADERS = {
    "plain": lambda rows, **options: DataLoader(range(rows), 6, **options),
    "subset": lambda rows, **options: DataLoader(range(99), 6, sampler=range(rows), **options),
    "stream": lambda rows, **options: DataLoader(SizedStream(rows), 6, **options),
}


def kept(loader):
    rows = [row for batch in loader for row in batch.tolist()]
    return [row for row, real in zip(rows, padding_mask(loader), strict=True) if real]


@pytest.mark.parametrize("kind", LOADERS)
@pytest.mark.parametrize("options", [{}, {"split_batches": True}, {"even_batches": False}])
@pytest.mark.parametrize("drop_last", [False, True])
def test_the_mask_keeps_each_row_of_accelerates_loaders_once(kind, options, drop_last):
    for ranks in (1, 2, 3):
        step = 6 if "split_batches" in options else 6 * ranks
        for rows in range(1, 40):
            loaders = [
                prepare_data_loader(
                    LOADERS[kind](rows, drop_last=drop_last), None, ranks, rank, **options
                )
                for rank in range(ranks)
            ]
            every = list(range(rows // step * step if drop_last else rows))
            assert sorted(row for loader in loaders for row in kept(loader)) == every
            rest = [row for loader in loaders for row in kept(skip_first_batches(loader, 1))]
            assert sorted(rest) == every[step:]


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_mask_takes_a_loader_with_a_distributed_sampler(drop_last):
    for rows in range(1, 20):
        found = []
        for rank in range(3):
            sampler = DistributedSampler(range(rows), 3, rank)
            found += kept(DataLoader(range(rows), 2, sampler=sampler, drop_last=drop_last))
        per_rank = -(-rows // 3)
        expected = min(rows, per_rank // 2 * 6) if drop_last else rows
        assert len(found) == len(set(found)) == expected


def test_padding_that_cannot_be_found_is_refused():
    class Reversed(BatchSampler):
        def __iter__(self):
            return reversed(list(super().__iter__()))

    def custom(rows):
        sampler = DistributedSampler(range(rows), 2, 0)
        return DataLoader(range(rows), batch_sampler=Reversed(sampler, 2, False))

    class Foreign(list):
        num_replicas = 2

    assert padding_mask(custom(8)).tolist() == [True] * 4
    for loader, cause in [
        (custom(7), "custom batch sampler"),
        (DataLoader(range(7), sampler=Foreign(range(4))), "Foreign is a custom sampler"),
        (prepare_data_loader(DataLoader(Stream(7), 2), None, 2, 0), "has no length"),
    ]:
        with pytest.raises(se.InputError, match=cause):
            padding_mask(loader)
        with pytest.raises(se.InputError, match=f"{cause}.*loader=False"):
            Metric(se.Binary(), loader=loader).update([1, 0], [0.9, 0.2])
    with pytest.raises(se.InputError, match="must be a DistributedSampler"):
        padding_mask(DataLoader(range(7)))


def of_last_rank(rows, batch):
    """Its last row is padding."""
    sampler = DistributedSampler(range(rows), 2, 1, shuffle=False)
    loader = DataLoader(range(rows), batch, sampler=sampler)
    return loader, Metric(se.Confusion(), "count", loader=loader)


def run(metric, batches):
    for batch in batches:
        metric.update(batch, batch)
    return metric.compute()["count"]


@pytest.mark.parametrize("batch", [None, 1, 3, 4, 5, 6, 64])
def test_a_metric_follows_the_loader_over_passes_and_breaks(batch):
    loader, metric = of_last_rank(11, batch)
    assert [run(metric, loader), run(metric, loader)] == [5, 10]
    run(metric, list(loader)[:1])  # as in a sanity check
    metric.reset()
    assert run(metric, loader) == 5
    metric.reset()
    assert run(metric, [torch.tensor(list(loader.sampler))]) == 5


def test_a_metric_takes_the_sampler_too():
    loader, metric = of_last_rank(11, 4)
    metric.loader = loader.sampler
    assert run(metric, loader) == 5
    with pytest.raises(se.InputError, match="6 rows left"):
        run(metric, [torch.arange(7)])


def test_a_reset_in_the_middle_of_a_pass():
    loader, metric = of_last_rank(11, 4)
    first, last = loader
    assert run(metric, [first]) == 4
    metric.reset()
    assert run(metric, [last]) == 1

    # Here the last batch looks like the first of another pass.
    loader, metric = of_last_rank(11, 3)
    first, last = loader
    run(metric, [first])
    metric.reset()
    with pytest.warns(se.StreamevalWarning, match="undefined.*set_epoch"):
        assert run(metric, [last]) != run(metric, [])  # NaN
    with pytest.raises(se.InputError, match="set_epoch"):
        metric.result()
    for epoch in (1, 2, 3):
        loader.sampler.set_epoch(epoch)
        metric.reset()
        assert run(metric, [first]) == 3


def test_a_resumed_metric_knows_its_place_in_the_pass():
    loader, metric = of_last_rank(11, 3)
    first, last = loader
    run(metric, [first])
    _, resumed = of_last_rank(11, 3)
    resumed.load_state_dict(metric.state_dict())
    assert run(resumed, [last]) == 5


def test_flattened_rows_are_refused_only_if_there_is_padding():
    tokens = torch.zeros(4 * 7, dtype=torch.long)
    with pytest.raises(se.InputError, match="keep the batch as the first axis"):
        run(of_last_rank(11, 4)[1], [tokens])
    assert run(of_last_rank(12, 4)[1], [tokens]) == 28


def test_every_argument_loses_its_padding():
    loader, _ = of_last_rank(3, 2)
    metric = Metric(se.Grouped(se.Confusion(2)), loader=loader)
    masks, scores = torch.ones(2, 3, 3, dtype=torch.long), torch.rand(2, 2, 3, 3)
    metric.update(masks, scores, class_axis=1, group=["real", "repeated"], sample_weight=2)
    expected = se.Grouped(se.Confusion(2))
    expected.update(masks[:1], scores[:1], class_axis=1, group=["real"], sample_weight=2)
    assert str(metric.result()) == str(expected.compute())
