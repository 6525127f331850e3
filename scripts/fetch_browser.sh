#!/usr/bin/env bash
# Get the Chromium that the viewer's tests drive, if there is none. It needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."
if command -v "${WBIK_CHROMIUM:-chromium}" >/dev/null; then exit; fi
if ! grep -qs '^ID=debian' /etc/os-release; then exec .venv/bin/playwright install chromium; fi

# Debian's package is unpacked into .venv, with those of its libraries that the system lacks.
echo "Fetching Chromium into .venv (once)"
root=$PWD/.venv/chromium
apt=$(mktemp -d)
trap 'rm -rf "$apt"' EXIT
mkdir -p "$apt"/{lists,archives}/partial "$root"
options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
apt-get "${options[@]}" update
apt-get "${options[@]}" install --download-only --no-install-recommends chromium
for package in "$apt"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
cat >.venv/bin/chromium <<'END'
#!/usr/bin/env bash
usr=$(dirname "$0")/../chromium/usr
libraries=$usr/lib/$(uname -m)-linux-gnu
LD_LIBRARY_PATH=$libraries:$libraries/pulseaudio exec "$usr/lib/chromium/chromium" "$@"
END
chmod +x .venv/bin/chromium
