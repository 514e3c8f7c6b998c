"""Entry point of `python -m dgc`."""

from dgc.cli import main

if __name__ == "__main__":
    main()
