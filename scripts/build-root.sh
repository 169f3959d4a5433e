#!/bin/sh
# Builds a Debian 12 system with no Node into /var/cache/rackscope-roots/NAME, for the tests that install the packages
# or need a whole kernel. It needs root.
# Usage: sh scripts/build-root.sh systemd|cluster|image|storage
set -eu
name=${1:-}
# What is installed, and what apt there can install with no network, as the manual tells it to.
base=apt,systemd,systemd-container,dbus,iproute2,libstdc++6,lldpd,socat,adduser
case $name in
  systemd)
    installed=$base,bpftool
    downloaded=nats-server
    ;;
  cluster)
    installed=$base,systemd-sysv,udev,linux-image-cloud-amd64
    installed=$installed,openssh-server,munge,slurmctld,slurmd,slurm-client,containerd,runc,containernetworking-plugins,iptables
    downloaded=nats-server
    ;;
  image)
    installed=apt
    downloaded=
    ;;
  storage)
    installed=linux-image-amd64,kmod,mount,iproute2,ethtool,nftables,procps,libstdc++6,passwd,bpftool
    installed=$installed,nfs-kernel-server,rdma-core,ibverbs-providers,ibverbs-utils,perftest
    downloaded=
    ;;
  *)
    echo "Usage: sh scripts/build-root.sh systemd|cluster|image|storage" >&2
    exit 2
    ;;
esac

roots=/var/cache/rackscope-roots
root=$roots/$name
[ "$(cat "$root.list" 2>/dev/null)" != "$installed $downloaded" ] || exit 0
echo "setup: building a Debian system in $root/ (nothing is installed on this machine)" >&2
rm -rf --one-file-system "$root" "$root.list"
# Its programs and device files are for root alone.
install -d -m 700 $roots
DOWNLOADED=$downloaded unshare --mount mmdebstrap --quiet --variant=essential --include="$installed" \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --customize-hook='[ -z "$DOWNLOADED" ] || { mkdir -p "$1/srv/debs" && cd "$1/srv/debs" &&
    APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download -qq -o APT::Sandbox::User=root $DOWNLOADED; }' \
  bookworm "$root"
if [ -n "$downloaded" ]; then
  for deb in "$root"/srv/debs/*.deb; do
    dpkg-deb --field "$deb"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "${deb##*/}" "$(stat -c %s "$deb")" "$(sha256sum <"$deb" | cut -c-64)"
  done >"$root/srv/debs/Packages"
  echo "deb [trusted=yes] file:/srv/debs ./" >"$root/etc/apt/sources.list"
fi
echo "$installed $downloaded" >"$root.list"
