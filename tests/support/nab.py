"""The counts that the Numenta Anomaly Benchmark publishes."""

# The name, the threshold, and (tp, tn, fp, fn).
PUBLISHED = [
    ("numenta_ambient", 0.542187690735, (3, 5785, 6, 723)),
    ("numenta_ec2", 0.542187690735, (7, 3079, 3, 339)),
    ("numenta_machine", 0.542187690735, (5, 19672, 5, 2263)),
    ("windowedGaussian_ambient", 1.0, (0, 5791, 0, 726)),
    ("windowedGaussian_ec2", 1.0, (8, 3082, 0, 338)),
]


def path(data, name):
    (found,) = (data / "nab").glob(f"{name}*.csv")
    return found


def warm_up(name):
    """The rows at the start that the counts leave out."""
    return 604 if "ec2" in name else 750
