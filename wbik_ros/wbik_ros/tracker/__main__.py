import sys

from wbik_ros.tracker.node import main

sys.exit(main())
