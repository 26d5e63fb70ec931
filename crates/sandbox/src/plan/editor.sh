#!/usr/bin/env bash
# Stands before an editor on PATH. It runs the real one at a terminal, or for work that needs none.
name=${0##*/}
PATH=${PATH//"${0%/*}:"/}
[[ -t 0 || -t 1 ]] && exec "$name" "$@"
for word; do
  case $word in
    -e | -E | -es | -Es | -s | -S | -c | --cmd | -l | +[a-z%]* | -h | -V | --help | --version) exec "$name" "$@" ;;
    --headless | -batch | --batch | --script | --health) exec "$name" "$@" ;;
  esac
done
echo "shellvet: $name needs a terminal, and this call has none. Give the text on the command line," \
  "as in git commit -m, or use editFile. Or run it with tty and runInBackground, and type with jobInput." >&2
exit 1
