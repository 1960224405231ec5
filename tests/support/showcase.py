"""Made-up streams of every kind, for the dashboard's tests and its picture in the manual."""

import random

from serving import DAY, HOUR

MARKUP = "<img src=x onerror=document.title=1>"
LONG = "plant-north/building-7/line-12/compressor/bearing-temperature/sensor-"

SETTINGS = {
    "turbines": {"truth": "incidents", "threshold": 0.8, "tolerance": "30m", "alarm_step": "10m"},
    "rules": {"truth": "incidents", "signal": "firings"},
    "reviews": {"truth": "verdicts"},
}


def payments(api, end, rows=6000):
    """Fourteen days up to `end`. Version v2 is worse, above all on the web, and v3 shadows it."""
    chance, batch = random.Random(0), []
    for n in range(rows):
        age = 14 * DAY * (1 - (n + 1) / rows)
        source, label = ("app", "shop", "web")[n % 3], chance.random() < 0.2
        version = "v1" if age > 4.5 * DAY else "v2"
        skill = 0.42 if version == "v1" else 0.14 if source == "web" else 0.36
        known = label if chance.random() > 0.9 * 2 ** (-age / (6 * HOUR)) else None
        shared = {"id": n, "time": end - age, "source": source}

        def score(skill, label=label):
            return round(min(1, max(0, chance.gauss(0.25 + label * skill, 0.14))), 4)

        batch.append(shared | {"score": score(skill), "label": known, "version": version})
        if age < 2 * DAY:
            batch.append(shared | {"score": score(0.45), "version": "v3", "shadow": True})
    api.on("payments").predict(*batch)


def turbines(api, end):
    """Six days, 44 closed incidents of which 10 are missed, and an open one.

    One source raises most false alarms, and one stops after two days.
    """
    api, chance, start = api.on("turbines"), random.Random(1), end - 6 * DAY
    sources, tick = [f"{LONG}a", f"{LONG}b", MARKUP, "stopped"], 20 * 60
    alarms = set()
    for n in range(44):
        place, source = 9 * n + 5, sources[n % 3]
        begin = start + place * tick
        body = {"start": begin, "end": begin + HOUR, "source": source}
        api.ok("PUT", f"incidents/INC-{n}", body | ({"title": MARKUP} if n == 43 else {}))
        if n >= 20 or n % 2:
            alarms.add((place - 1 if n == 43 else place + 1, source))
    api.ok("PUT", "incidents/INC-open", {"start": end - HOUR, "source": "stopped"})
    batch = []
    for place in range(6 * DAY // tick + 1):
        for source in sources[: 4 if place * tick < 2 * DAY else 3]:
            is_calm = place % 9 < 3  # outside every incident
            is_noise = is_calm and chance.random() < (0.3 if source == sources[1] else 0.02)
            fires = is_noise or (place, source) in alarms
            score = round(chance.uniform(0.8, 1) if fires else chance.uniform(0, 0.79), 3)
            time = start + place * tick
            batch.append({"id": len(batch), "time": time, "score": score, "source": source})
    api.predict(*batch)


def rules(api, end):
    """Firings of two rules over five days, and two incidents, of which one is missed."""
    api = api.on("rules")
    starts = [(end - n * 7 * HOUR, "DiskFull" if n % 4 else "HighLatency") for n in range(1, 18)]
    api.predict(*({"id": t, "start": t, "end": t + 600, "source": rule} for t, rule in starts))
    for name, start in [("outage", end - 28 * HOUR - 300), ("unseen", end - 52 * HOUR)]:
        api.ok("PUT", f"incidents/{name}", {"start": start, "end": start + HOUR})


def reviews(api, end):
    """Only the rows that fired have verdicts."""
    chance = random.Random(2)
    scores = [round(chance.random(), 2) for _ in range(200)]
    api.on("reviews").predict(
        *(
            {"id": n, "time": end - 600 * n, "score": score}
            | ({"label": chance.random() < score} if score >= 0.5 else {})
            for n, score in enumerate(scores)
        )
    )
