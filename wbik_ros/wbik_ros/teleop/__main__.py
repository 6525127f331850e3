import sys

from wbik_ros.teleop import main

sys.exit(main())
