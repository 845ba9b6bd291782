"""One module for each command of `cli.py`."""
