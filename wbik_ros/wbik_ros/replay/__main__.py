import sys

from wbik_ros.replay.cli import main

sys.exit(main())
