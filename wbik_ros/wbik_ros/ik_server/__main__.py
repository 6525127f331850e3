import sys

from wbik_ros.ik_server.node import main

sys.exit(main())
