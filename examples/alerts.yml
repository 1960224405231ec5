# Example rules for Prometheus. NaN compares as false, so an undefined recall raises nothing.
groups:
  - name: streameval
    rules:
      # This expects `job_name: streameval` in the scrape configuration.
      - alert: MonitorDown
        expr: up{job="streameval"} == 0 or absent(up{job="streameval"})
        for: 5m
        annotations:
          summary: "Prometheus cannot scrape the monitor, so no other rule can fire"
      # The upper end of the 95% interval, so that a few unlucky positives raise nothing.
      - alert: LowRecall
        expr: streameval_recall_high{window="7d"} < 0.8
        for: 30m
        annotations:
          summary: "Recall of {{ $labels.stream }} over 7 days is at most {{ $value | humanizePercentage }}"
      # While the labels cannot support a recall, the rule above cannot fire.
      - alert: FiguresUndefined
        expr: streameval_needs_setting{window="7d"} == 1
        for: 1h
        annotations:
          summary: "Recall of {{ $labels.stream }} is unknown: its dashboard names the setting it needs"
      # A stream of firings is judged by its incidents, and seldom has labels. A sample has few by design.
      - alert: MissingLabels
        expr: >
          streameval_label_coverage{window="7d"} < 0.5
          unless ignoring(window) streameval_only_firings == 1
          unless ignoring(window) streameval_labels_sampled == 1
        for: 1h
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of {{ $labels.stream }} is labelled"
      # Windows end at the newest event, so the gauges of a stream that has stopped stand still.
      # A stream of firings is silent while all is well.
      - alert: NoPredictions
        expr: time() - streameval_newest_event_timestamp_seconds > 3600 unless streameval_only_firings == 1
        annotations:
          summary: "{{ $labels.stream }} has sent nothing for over an hour"
