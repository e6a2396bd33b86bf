from trivet.cli import main

raise SystemExit(main())
