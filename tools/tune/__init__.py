"""`nmc tune`. Its parts are imported when it runs, which keeps the commands quick to start."""
