import gc
import sys


def main() -> int:
    gc.disable()  # Imports make no garbage, and looking for some would be a tenth of the start-up.
    from .cli.main import main as run_command

    return run_command()


if __name__ == "__main__":
    sys.exit(main())
