"""`python -m sketchfill` is the command."""

from sketchfill.cli import main

if __name__ == "__main__":
    main()
