"""Turns the notifications of Alertmanager's webhook into firings."""

import hashlib
import json
import logging
from contextlib import suppress
from typing import Literal, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.times import read_time
from streameval.monitor.ingest.arrivals import Arrivals
from streameval.monitor.ingest.payloads import FIRINGS
from streameval.monitor.ingest.rejections import Rejections
from streameval.monitor.settings import Settings

_LOGGER = logging.getLogger(__name__)


# Other fields are allowed, since each release of Alertmanager may add some.
class Alert(TypedDict):
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    startsAt: str
    endsAt: NotRequired[str | None]


class Notification(TypedDict):
    alerts: list[Alert]
    truncatedAlerts: NotRequired[int]


NOTIFICATION = TypeAdapter(Notification)


def read_notification(body: bytes) -> Notification:
    try:
        return NOTIFICATION.validate_json(body)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = describe(".".join(map(str, error["loc"]))) if error["loc"] else "the body"
        raise InputError(f"not a webhook of Alertmanager: {place}: {error['msg']}") from None


def arrivals_of(notification: Notification, settings: Settings) -> Arrivals:
    """A bad alert is skipped, since Alertmanager would drop its whole group after a refusal."""
    rejections = Rejections(skip=True)
    # The severity "none" marks what is no alarm, such as the Watchdog that always fires.
    alerts = [one for one in notification["alerts"] if one["labels"].get("severity") != "none"]
    written = [_firing(alert, settings.source_label) for alert in alerts]
    firings = FIRINGS.parse(json.dumps(written).encode(), rejections)
    return Arrivals.of_firings(firings, settings, rejections, still_firing=True)


def log_losses(stream: str, notification: Notification, rejections: Rejections) -> None:
    """Alertmanager reads no answer, so only the log can tell of alerts that were not stored."""
    name = describe(stream)
    if rejected := rejections.listed():
        reason = rejected[0]["reason"]
        _LOGGER.warning(
            "stream %s: skipped %d alerts, the first as %s", name, len(rejected), reason
        )
    if left_out := notification.get("truncatedAlerts"):
        _LOGGER.warning(
            "stream %s: Alertmanager left out %d alerts: unset max_alerts", name, left_out
        )


def _firing(alert: Alert, source_label: str) -> dict[str, str | None]:
    """Alertmanager knows an alert by its labels, and each time it fires by its start."""
    labels, start = alert["labels"], alert["startsAt"]
    fingerprint = hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:20]
    moment = 0
    with suppress(InputError):  # the start is rejected later, with its position
        moment = read_time("startsAt", start)
    return {
        "id": f"{fingerprint}-{moment}",
        "start": start,
        # While an alert fires, its `endsAt` is the year 1 or a deadline, and not an end.
        "end": alert.get("endsAt") if alert["status"] == "resolved" else None,
        "source": labels.get(source_label) or labels.get("alertname") or None,
    }
