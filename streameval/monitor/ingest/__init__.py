"""Checks what clients send, and applies it to a stream."""
