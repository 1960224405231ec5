"""A benchmark with several samples of each question, graded in shards, for two simulated models."""

import numpy as np

import streameval as se

QUESTIONS, SAMPLES, SHARDS = 400, 8, 4
DIFFICULTY = np.random.default_rng(0).normal(0, 2, QUESTIONS)


def grade(skill, shard):
    """What one worker does. Its answers are right by chance, more often to an easy question."""
    random = np.random.default_rng([shard, round(100 * skill)])
    total = se.Grouped(se.Mean())
    for question in range(shard, QUESTIONS, SHARDS):
        correct = random.logistic(skill, 1, SAMPLES) > DIFFICULTY[question]
        total.update(correct, group=question)
    return total.to_bytes(shard=f"part-{shard}")


def evaluate(skill):
    saved = [grade(skill, shard) for shard in [0, 1, 2, 2, 3]]  # one worker was retried
    return se.merge(saved, expect=SHARDS).compute()


if __name__ == "__main__":
    old, new = evaluate(0.0), evaluate(0.3)
    print(new.to_dict(["macro_mean", "macro_mean_low", "macro_mean_high", "macro_pass_at_5"]))
    print(se.compare(old, new))
