"""`rest-lsp stop`"""


def stop() -> None:
    """Stop the daemon and free its memory. An open editor starts it again when needed."""
    from rest_lsp.daemon.client import stop_daemons

    stopped = stop_daemons()
    said = f"Stopped {stopped} daemon{'s' * (stopped > 1)}."
    print(said if stopped else "No daemon is running.")
