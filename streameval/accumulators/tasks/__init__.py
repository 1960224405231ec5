"""The four tasks: each is a specification, and the public class that applies it."""
