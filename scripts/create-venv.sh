#!/bin/sh
# Usage: create-venv.sh [INTERPRETER]
# Creates .venv with the Python in .python-version, whatever version `python3` is.
version=$(cat .python-version)

has_version() {
  "$1" -c "import sys; sys.exit('%d.%d' % sys.version_info[:2] != '$version')" 2>/dev/null
}

if [ -e .venv/pyvenv.cfg ]; then
  has_version .venv/bin/python && exit 0
  echo ".venv does not run Python $version; delete it and run make again." >&2
  exit 1
fi

# The last candidates are outside PATH, where a version manager's shim may hide them.
for interpreter in "$@" "python$version" python3 "/usr/local/bin/python$version" \
  "/usr/bin/python$version"; do
  has_version "$interpreter" && "$interpreter" -m venv --clear .venv && exit 0
done

# uv finds or downloads the interpreter. Without uv on PATH, use a temporary copy of it.
uv=$(command -v uv)
if [ -z "$uv" ]; then
  bootstrap=$(mktemp -d)
  trap 'rm -rf "$bootstrap"' EXIT
  uv=$bootstrap/bin/uv
  # Outside the checkout, so that .python-version does not select the missing interpreter.
  (cd "$bootstrap" && python3 -m venv . && bin/pip install --quiet uv) >/dev/null 2>&1
fi
"$uv" venv --quiet --seed --clear --python "$version" .venv 2>/dev/null && exit 0

echo "skewtune needs Python $version: install it (for example, 'uv python install $version') and run make again." >&2
exit 1
