import sys

from wbik_ros.headset.node import main

sys.exit(main())
