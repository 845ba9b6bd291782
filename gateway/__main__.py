import gc
import signal
import sys


def main() -> int:
    gc.disable()  # Imports make no garbage, and looking for some would be a tenth of the start-up.
    if sys.argv[1:2] == ["serve"] and hasattr(signal, "SIGHUP"):
        # A request to reload would end it while it starts, so that waits until there is a handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    from .cli.main import main as run_command

    return run_command()


if __name__ == "__main__":
    sys.exit(main())
