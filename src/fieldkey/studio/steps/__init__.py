"""What each of the studio's screens asks of the server. Each module has a `router`."""
