"""The web server, its routes, and the dashboard's files."""
