"""Settings as frozen dataclasses, from flags, the environment and a TOML file. Start at `settings.py`."""
