"""``python -m explorer`` is ``plda-explorer``."""

from explorer.cli import main

if __name__ == "__main__":
    main()
