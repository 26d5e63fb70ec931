#!/usr/bin/env bash
# Installs the tools that are missing, then hands over to the justfile. `./x --list` shows the tasks.
# Root gets system packages from apt. Everything else goes into .tools/.
set -euo pipefail
cd "$(dirname "$0")"
tools=$PWD/.tools
unpacked=$tools/apt/root/usr
export PATH=$tools/bin:$PATH:$unpacked/bin:$tools/rust/bin

has() { command -v "$1" >/dev/null; }
say() { echo "x: $*" >&2; }
die() { say "$*"; exit 1; }
conda() { micromamba create --yes --quiet --root-prefix "$tools/mamba" --override-channels --channel conda-forge --prefix "$@"; }

# Without root, unpacks the packages and what they lack, and wraps their programs.
apt_unpack() {
  local apt=(apt-get -qq -o "Dir::State::Lists=$tools/apt/lists" -o "Dir::Cache=$tools/apt" -o Debug::NoLocking=1) file program
  mkdir -p "$tools"/apt/{lists,archives}/partial "$tools/bin"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "$@"
  for file in "$tools"/apt/archives/*.deb; do dpkg -x "$file" "$tools/apt/root" && rm "$file"; done
  for program in "$unpacked"/{bin/clang,lib/chromium/chromium}; do
    [[ -e $program ]] || continue
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
      "$(printf '%s:' "$unpacked"/lib/*-linux-gnu{,/pulseaudio} "$unpacked"/../lib/*-linux-gnu)$unpacked/lib" "$program" >"$tools/bin/${program##*/}"
    chmod +x "$tools/bin/${program##*/}"
  done
}

mkdir -p "$tools/bin"
has node && has npm || die "install Node.js 20 or later, with npm"
has cc || die "install a C compiler (build-essential on Debian and Ubuntu)"

# The targets, other than this machine's, that the task builds for.
cross=()
[[ ${1:-} != @(ci|cross-build) ]] || cross=(aarch64-apple-darwin)
if [[ ${1:-} == pack ]]; then
  (($# > 1)) || set -- pack x64 arm64 macos
  for platform in "${@:2}"; do
    case $platform in
      x64) [[ $(uname -m) == x86_64 ]] || cross+=(x86_64-unknown-linux-gnu) ;;
      arm64) [[ $(uname -m) == aarch64 ]] || cross+=(aarch64-unknown-linux-gnu) ;;
      macos) cross+=(aarch64-apple-darwin) ;;
      *) die "there is no platform $platform: choose among x64, arm64 and macos" ;;
    esac
  done
fi

packages=()
[[ ${cross[*]} != *aarch64-unknown* ]] || has aarch64-linux-gnu-gcc || packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
[[ ${cross[*]} != *x86_64-unknown* ]] || has x86_64-linux-gnu-gcc || packages+=(gcc-x86-64-linux-gnu libc6-dev-amd64-cross)
has bwrap || packages+=(bubblewrap)
has clang-19 || has clang || packages+=(clang)
[[ ! ${1:-} =~ ^(test|bench|ci) ]] || has "${CHROMIUM:-chromium}" || packages+=(chromium)
[[ ${1:-} != bench ]] || { has socat || packages+=(socat); has rg || packages+=(ripgrep); }
[[ ${1:-} != jobs ]] || { has go || packages+=(golang-go); has make || packages+=(make); has curl || packages+=(curl); }
[[ ! ${1:-} =~ ^(test|bench|ci) ]] || has curl || packages+=(curl)
[[ ${1:-} != check-release ]] || has qemu-aarch64 || packages+=(qemu-user)
[[ $* != check-release*arm64-machine* ]] || { has qemu-system-aarch64 || packages+=(qemu-system-arm); has cpio || packages+=(cpio); }
needs_python='^(test|ci|lint|pack|wheel|bench|.*-python.*)$'
[[ ! ${1:-} =~ ^test|check-release|$needs_python ]] || /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
if [[ ${1:-} =~ ^(test|ci|check-cpython) ]]; then
  for program in gdb less lsof tmux vi:vim-tiny pgrep:procps getfattr:attr getfacl:acl; do
    has "${program%:*}" || packages+=("${program#*:}")
  done
  /usr/bin/python3 -c 'import test.test_posix' 2>/dev/null ||
    packages+=("libpython$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_python_version())')-testsuite")
fi
if [[ ${1:-} == fuzz ]]; then
  clang=$(command -v clang-19 || command -v clang || true)
  [[ -n $clang && -e $("$clang" --print-file-name "libclang_rt.fuzzer-$(uname -m).a") ]] ||
    packages+=("libclang-rt$(basename "${clang:-clang}" | cut -c6-)-dev")
fi
if ((${#packages[@]})); then
  has apt-get || die "install these with your package manager: ${packages[*]}"
  say "installing ${packages[*]}"
  if ((EUID == 0)); then
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${packages[@]}" >/dev/null
  else
    [[ ${packages[*]} != *-cross* ]] || die "a cross compiler works only when installed: sudo apt-get install ${packages[*]}"
    apt_unpack "${packages[@]}"
  fi
fi

target=wasm32-unknown-unknown
if [[ ! -d $tools/rust && ! -d $(rustc --print target-libdir --target $target 2>/dev/null) ]]; then
  say "installing Rust's $target target"
  if ! { has rustup && rustup target add $target; }; then
    has micromamba || die "can't add the target: install Rust through rustup, or install micromamba"
    say "rustup can't add it, so installing conda-forge's Rust into .tools/rust"
    conda "$tools/rust" rust=1.96.0 rust-std-$target=1.96.0
  fi
fi
[[ ! -d $tools/rust ]] || export WASM_TOOLCHAIN=$tools/rust/bin

missing=()
for target in "${cross[@]}"; do
  [[ -d $tools/cross/lib/rustlib/$target || -d $(rustc --print target-libdir --target "$target") ]] || missing+=("$target")
done
if ((${#missing[@]})); then
  say "installing Rust's targets: ${missing[*]}"
  { has rustup && rustup target add "${missing[@]}"; } || conda "$tools/cross" rust=1.94.0 "${cross[@]/#/rust-std-}"
fi
[[ ! -d $tools/cross ]] || export CROSS_TOOLCHAIN=$tools/cross/bin

if [[ ${cross[*]} == *darwin* ]]; then
  if [[ ! -x $tools/zig/bin/cargo-zigbuild ]]; then
    say "installing Zig into .tools/, to link for macOS"
    python3 -m venv "$tools/zig"
    "$tools/zig/bin/pip" install --quiet --disable-pip-version-check cargo-zigbuild 'ziglang<0.16'
  fi
  ln -sf ../zig/bin/cargo-zigbuild "$tools/bin/"
  export CARGO_ZIGBUILD_PYTHON_PATH=$tools/zig/bin/python
fi

# A just older than 1.42 can't read the justfile.
if ! just --summary &>/dev/null && [[ ! -e $tools/bin/just ]]; then
  say "installing just into .tools/"
  if has micromamba && conda "$tools/just" 'just>=1.42'; then
    ln -sf ../just/bin/just "$tools/bin/"
  else
    CARGO_PROFILE_DEV_DEBUG=0 cargo install --locked --debug --root "$tools" just
  fi
  hash -r
fi

if [[ ${1:-} == grammar ]] && ! has tree-sitter; then
  say "installing tree-sitter's generator into .tools/"
  cargo install --locked --debug --no-default-features --root "$tools" tree-sitter-cli@0.27.1
fi

# When npm installs this repository, it has just done this itself.
if [[ ${npm_lifecycle_event:-} != prepare && package-lock.json -nt node_modules/.package-lock.json ]]; then
  say "installing npm packages"
  npm ci --ignore-scripts --loglevel error
fi

agents=tests/hosts/real
if [[ ${1:-} == @(test|test-js*|ci) && $agents/package-lock.json -nt $agents/node_modules/.package-lock.json ]]; then
  say "installing the agents that the hooks are tried in"
  npm ci --prefix $agents --ignore-scripts --loglevel error
fi

if [[ ${1:-} =~ ^(test|ci) ]] && (($(node -p 'parseInt(process.versions.node)') < 22)); then
  package=node-linux-$(node -p process.arch)
  export NODE_22=$tools/node22/node_modules/$package/bin/node
  if [[ ! -x $NODE_22 ]]; then
    say "installing Node.js 22 into .tools/, for the tests of AI SDK 7"
    npm install --silent --ignore-scripts --prefix "$tools/node22" "$package@22"
  fi
fi

requirements=crates/python/requirements.txt
if [[ ${1:-} =~ $needs_python ]] && ! cmp -s $requirements "$tools/python/requirements.txt"; then
  say "installing Python's tools and the agent frameworks into .tools/python"
  python=python3
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    has micromamba || die "install Python 3.11 or later"
    conda "$tools/cpython" python=3.11 && python=$tools/cpython/bin/python3
  }
  "$python" -m venv --clear "$tools/python"
  # uv installs these hundred packages many times sooner than pip.
  "$tools/python/bin/pip" install --quiet "$(grep ^uv== $requirements)"
  "$tools/python/bin/uv" pip install --quiet --python "$tools/python/bin/python" --no-deps -r $requirements
  cp $requirements "$tools/python/"
fi

exec just "$@"
