# Enter the environment that `make env` built:  source scripts/env.sh
_wbik_root=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." && pwd)

if [ ! -f "$_wbik_root/.venv/bin/activate" ]; then
  echo "There is no environment yet; run: make env" >&2
  return 1
fi
. "$_wbik_root/.venv/bin/activate"

if [ -f "$_wbik_root/.venv/pip-ros" ]; then
  export AMENT_PREFIX_PATH=${AMENT_PREFIX_PATH:+$AMENT_PREFIX_PATH:}$VIRTUAL_ENV
  export CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$VIRTUAL_ENV
fi
if [ -f "$_wbik_root/install/local_setup.sh" ]; then
  COLCON_CURRENT_PREFIX=$_wbik_root/install
  . "$_wbik_root/install/local_setup.sh"
fi
unset _wbik_root COLCON_CURRENT_PREFIX
