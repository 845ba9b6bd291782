import gc
import sys


def main() -> int:
    gc.disable()  # Imports make no garbage, and looking for some would be a tenth of the start-up.
    if sys.argv[1:2] == ["serve"]:
        from .system import defer_signal

        defer_signal("SIGHUP")  # Or a request to reload would end it while it starts.
    from .cli.main import main as run_command

    return run_command()


if __name__ == "__main__":
    sys.exit(main())
