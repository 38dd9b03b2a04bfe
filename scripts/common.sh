# shellcheck shell=bash
# Shared by the set-up scripts and the Makefile.

# Downloads live outside the checkout, so that clones share them.
cache_folder() {
  printf '%s/gshim\n' "${XDG_CACHE_HOME:-$HOME/.cache}"
}

fail() {
  printf 'gshim: %s\n' "$*" >&2
  exit 1
}
