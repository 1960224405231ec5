"""The tables and notes of means, rankings, spans and detections."""
