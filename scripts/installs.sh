#!/usr/bin/env bash
# Installs the last commit in each way, into a new environment outside the checkout, and uses it there.
#   bash scripts/installs.sh [wheel] [sdist] [git]
# PYTHON names the interpreter. pip's cache shares the downloads.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$("${PYTHON:-python3.15}" -c 'import sys; print(sys.executable)')
(($#)) || set -- wheel sdist git
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

# From a clone, so that no file which git lacks gets into the package.
git clone -q "$checkout" clone
"$python" -m venv tools
tools/bin/pip install -q build
tools/bin/python -m build --quiet --outdir dist clone
rm -rf clone

for way; do
  case $way in
    wheel) source=$(echo "$work"/dist/*.whl) ;;
    sdist) source=$(echo "$work"/dist/*.tar.gz) ;;
    git) source=git+file://$checkout ;;
    *) echo "The ways are wheel, sdist and git, not $way" >&2 && exit 2 ;;
  esac
  echo "== $way"
  mkdir "$work/$way" && cd "$work/$way"
  "$python" -m venv venv
  venv/bin/pip install -q "$source"

  venv/bin/ptrjax train sort --steps 20 --out run
  test -s run/weights.npz

  printf 'x,y\n0,0\n3,4\n3,0\n0,4\n' >stops.csv
  venv/bin/ptrjax solve stops.csv --json | tee solved.json
  "$python" -c 'import json; assert json.load(open("solved.json"))["cost"] == 14'

  echo 'class File { String name; String getName() { return name; } }' >File.java
  venv/bin/ptrjax summarize File.java | tee summary.txt
  grep -q getName summary.txt

  rm -rf venv
  echo "== $way: ok"
done
