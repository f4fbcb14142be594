"""``python -m briskfit``."""

from briskfit.cli import main

if __name__ == "__main__":
    main()
