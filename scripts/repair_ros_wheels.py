"""Point the ROS wheels' CMake exports at this interpreter's Python and NumPy headers.

The wheels name the include folders of the computer that built them, so a message package
that depends on them cannot be configured until those are replaced.
"""

import re
import sys
import sysconfig
from pathlib import Path

import numpy


def main() -> None:
    includes = f"{sysconfig.get_path('include')};{numpy.get_include()}"
    for export in Path(sys.prefix).glob("share/*/cmake/*generator_pyExport.cmake"):
        text = export.read_text()
        export.write_text(re.sub(r'(INTERFACE_INCLUDE_DIRECTORIES ")[^"]*', rf"\g<1>{includes}", text))


if __name__ == "__main__":
    main()
