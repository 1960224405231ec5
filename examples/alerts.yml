# Example rules for Prometheus 2.42 or later. NaN compares as false, so an undefined recall raises nothing.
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
      # The monitor's sequential test allows for chance and for bursts, so these three need no `for`.
      # All windows have the same verdict. `keep_firing_for` bridges a restart, and late labels.
      - alert: RecallDropped
        expr: max without(window) (streameval_recall_dropped == 1)
        keep_firing_for: 2h
        annotations:
          summary: "Recall of {{ $labels.stream }} has dropped below that of its reference"
      - alert: PrecisionDropped
        expr: max without(window) (streameval_precision_dropped == 1)
        keep_firing_for: 2h
        annotations:
          summary: "Precision of {{ $labels.stream }} has dropped below that of its reference"
      - alert: AccuracyDropped
        expr: max without(window) (streameval_accuracy_dropped == 1)
        keep_firing_for: 2h
        annotations:
          summary: "Accuracy of {{ $labels.stream }} has dropped below that of its reference"
      # This needs no labels, so it may come long before the rules above.
      - alert: ScoresShifted
        expr: max without(window) (streameval_scores_shifted == 1)
        for: 15m
        keep_firing_for: 2h
        annotations:
          summary: "The scores of {{ $labels.stream }} are unlike those of its reference"
      # While the labels cannot support a recall, the rules on it cannot fire.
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
      # A few labels always overtake their predictions. Many that go on waiting have the wrong ids.
      - alert: LabelsFindNoRow
        expr: >
          streameval_waiting_labels - min_over_time(streameval_waiting_labels[1d])
          > clamp_min(0.05 * increase(streameval_labels_total[1d]), 10)
        for: 1h
        annotations:
          summary: "{{ $value }} labels of {{ $labels.stream }} have found no prediction in the last day"
      # The monitor knows each source's usual pauses, and measures them against the other sources.
      - alert: SourceSilent
        expr: max without(window) (streameval_source_silent == 1)
        for: 15m
        annotations:
          summary: "{{ $labels.source }} has stopped sending to {{ $labels.stream }}, while other sources go on"
      # Windows end at the newest event, so the gauges of a stream that has stopped stand still.
      # A stream of firings is silent while all is well.
      - alert: NoPredictions
        expr: time() - streameval_newest_event_timestamp_seconds > 3600 unless streameval_only_firings == 1
        annotations:
          summary: "{{ $labels.stream }} has sent nothing for over an hour"
