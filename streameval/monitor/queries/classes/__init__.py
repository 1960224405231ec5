"""The reads of a stream of classes, whose figures are those of the library's `Confusion`."""
