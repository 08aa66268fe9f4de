"""The dashboard, which on SIGUSR1 prints how many results it has computed and how many sessions it still holds."""

import gc
import signal

from explorer.cli import main
from explorer.compute.cache import SHARED
from explorer.dashboard.session import Session


def print_counts(*_):
    gc.collect()
    print("counts", SHARED.computed, sum(type(item) is Session for item in gc.get_objects()), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, print_counts)
    main()
