#!/bin/sh
# Gets a Debian or Ubuntu machine that has only Node ready for the demo or the tests. It does only what is missing.
# Compilers and plain clients are installed. Servers are only unpacked, into .tools/, because installing one starts a
# service, and installing chrony replaces the machine's time daemon.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:/usr/sbin:/sbin"

say() { printf 'setup: %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }
fail() {
  say "$1"
  printf '%s\n' "$2" >&2
  exit 1
}

goal=${1:-}
case $goal in
  demo | test) ;;
  *)
    echo "Usage: sh scripts/setup.sh demo|test" >&2
    exit 2
    ;;
esac

simulated="For a simulated rack, which needs neither Linux nor root, run:
  npm ci --ignore-scripts && npm run build:ts && node dist/cli/main.js demo --simulated"

node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 20 || (a === 20 && b >= 19) ? 0 : 1)' ||
  fail "rackscope needs Node 20.19 or later." "Install it from https://nodejs.org, and run this again."
[ "$(uname -s)" = Linux ] || fail "The lab needs Linux, and this is $(uname -s)." "$simulated"

if [ "$(id -u)" != 0 ]; then
  has sudo || fail "The lab needs root, and this machine has no sudo." "$simulated"
  say "the lab makes network namespaces and loads BPF programs, so sudo may ask for your password"
  sudo true || fail "The lab needs root, and sudo did not grant it." "$simulated"
fi

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  else
    say "using sudo for: $*"
    sudo "$@"
  fi
}

lists_are_fresh=
refresh_lists() {
  has apt-get || fail "This machine lacks $*, and set-up knows only apt." "Install the like with your package manager, and run this again."
  [ -z "$lists_are_fresh" ] || return 0
  # One broken third-party source fails the update, though the distribution's own lists have arrived.
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying the package lists that are here"
  lists_are_fresh=1
}

missing=
want_program() { has "$1" || missing="$missing $2"; }
want_header() { [ -e "/usr/include/$1" ] || missing="$missing $2"; }

want_program clang clang
want_program llvm-strip llvm
want_program ip iproute2
want_program setpriv util-linux
want_program mount mount
want_header bpf/libbpf.h libbpf-dev
want_header libelf.h libelf-dev
want_header zlib.h zlib1g-dev
if [ "$goal" = test ]; then
  want_program python3 python3
  want_program mmdebstrap mmdebstrap
  want_program rpmbuild rpm
  want_program gpg-agent gnupg
  want_program tcpdump tcpdump
  want_program tshark tshark
  want_program ethtool ethtool
  want_program nft nftables
  want_program wg wireguard-tools
  want_program slirp4netns slirp4netns
  want_program ssh openssh-client
  want_program qemu-system-x86_64 qemu-system-x86
  if ! has chromium && ! has chromium-browser && ! has google-chrome; then
    if grep -qs '^ID=ubuntu' /etc/os-release; then missing="$missing chromium-browser"; else missing="$missing chromium"; fi
  fi
  [ -d /usr/share/fonts/truetype/dejavu ] || missing="$missing fonts-dejavu-core"
fi

if [ -n "$missing" ]; then
  say "installing$missing"
  refresh_lists $missing
  as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get install -y -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=120 $missing >/dev/null ||
    fail "apt-get could not install$missing." "Mend what it reports above, and run this again."
fi

# It takes a while, so the rest goes on beside it.
root_build=
if [ "$goal" = test ]; then
  as_root sh scripts/build-root.sh systemd &
  root_build=$!
fi

# unpack PACKAGE PROGRAM...: puts each program in .tools/bin, with whichever libraries this machine lacks.
unpack() {
  package=$1
  shift
  lacking=
  for program; do [ -x ".tools/bin/$program" ] || lacking="$lacking $program"; done
  [ -n "$lacking" ] || return 0
  if ! has apt-get && has "$1"; then return 0; fi
  say "unpacking $package into .tools/ (nothing is installed or started)"
  refresh_lists "$package"
  # An upgrade has its old version in brackets after the name, so this matches only what is absent.
  libraries=$(LC_ALL=C apt-get install --simulate --no-install-recommends "$package" 2>/dev/null |
    sed -n '/^Inst libjs-/d; s/^Inst \(lib[^ ]*\) (.*/\1/p')
  downloads=$(mktemp -d)
  if ! (cd "$downloads" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" $libraries); then
    rm -rf "$downloads"
    has "$1" || fail "apt-get could not download $package." "Put $1 on PATH, and run this again."
    return 0
  fi
  mkdir -p .tools/root .tools/bin
  for deb in "$downloads"/*.deb; do dpkg-deb --extract "$deb" .tools/root; done
  rm -rf "$downloads"
  for program in $lacking; do add_entry "$program"; done
}

add_entry() {
  folder=usr/bin
  [ -x ".tools/root/$folder/$1" ] || folder=usr/sbin
  [ -x ".tools/root/$folder/$1" ] || fail "$package holds no $1." "Put $1 in .tools/bin, and run this again."
  triplet=$(uname -m)-linux-gnu
  rm -f ".tools/bin/$1"
  cat >".tools/bin/$1" <<ENTRY
#!/bin/sh
root=\${0%/*}/../root
LD_LIBRARY_PATH="\$root/usr/lib/$triplet:\$root/lib/$triplet" exec "\$root/$folder/$1" "\$@"
ENTRY
  chmod +x ".tools/bin/$1"
}

unpack nats-server nats-server
unpack chrony chronyd chronyc
if [ "$goal" = test ]; then
  unpack snmpd snmpd
  unpack linuxptp ptp4l pmc
  unpack openssh-server sshd
  unpack prometheus prometheus
  # Later releases give promtool a package of its own.
  if [ -x .tools/root/usr/bin/promtool ]; then [ -x .tools/bin/promtool ] || add_entry promtool; else unpack promtool promtool; fi
  if [ ! -e .tools/guest/vmlinuz ] && has apt-get; then
    refresh_lists "a guest kernel"
    sh scripts/fetch-guest-kernel.sh
  fi
fi

if [ ! -e node_modules/.package-lock.json ] || [ package-lock.json -nt node_modules/.package-lock.json ]; then
  say "installing the npm packages"
  npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2
fi

if [ "$goal" = test ]; then
  sh scripts/build-releases.sh
  wait "$root_build" || fail "mmdebstrap could not build a Debian system." "Mend what it reports above, and run this again."
fi
