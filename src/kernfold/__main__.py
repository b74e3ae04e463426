"""`python -m kernfold` is the `kernfold` command."""

from .cli import main

if __name__ == "__main__":
    main()
