"""The service behind `streameval monitor`. Its public interface is HTTP."""
