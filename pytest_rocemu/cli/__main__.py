import sys

from pytest_rocemu.cli import main

sys.exit(main())
