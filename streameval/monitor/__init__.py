"""The server behind `streameval monitor`. Its public interface is HTTP."""
