import sys

from wbik_ros.controller import main

sys.exit(main())
