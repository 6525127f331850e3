import sys

from wbik_ros.viewer import main

sys.exit(main())
