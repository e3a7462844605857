"""`python -m footfall_console`, the same as `footfall`."""

from footfall_console.cli import main

raise SystemExit(main())
