"""The monitor's limits, and the error that carries an HTTP status."""

from http import HTTPStatus

from streameval.errors import InputError

BODY_BYTES = 16 << 20
BATCH_LENGTH = 50_000
NAME_LENGTH = 200
TITLE_LENGTH = 1_000
WEIGHT = 1e15
SERIES_POINTS = 10_000
LISTED_ROWS = 10_000
KEYS = 20
# A bootstrap takes milliseconds for each part, and other reads wait meanwhile.
RESAMPLED_PARTS = 50
STREAMS = 100
CONNECTIONS = 500
# A client must complete its request, or send this many more bytes of it, within this time.
STALL_BYTES, STALL_SECONDS = 8 << 10, 10
# Per stream, within its retention.
SOURCES = 1_000
VERSIONS = 1_000
ORIGINS = 10_000
INCIDENTS = 10_000
TAGS = 8
TAG_VALUES = 1_000  # of each tag. Rows with any further value are pooled
CLASSES = 1_000
# Only the busiest versions of a window get gauges.
GAUGE_VERSIONS = 20
# Each tag costs a scrape some milliseconds, so only so many of all streams together get gauges.
GAUGE_TAGS, GAUGE_TAG_VALUES = 40, 20


class HttpRefusal(InputError):
    """A well-formed request that cannot be met. Nothing was changed."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"this would pass the limit of {limit:,} {what}")
