#!/bin/sh
# Unpacks Debian's 6.1 kernel and BusyBox into .tools/guest/, for the tests that run under QEMU.
# It installs nothing and needs no root. Where apt does not offer that kernel, it says so and those tests are skipped.
set -eu
cd "$(dirname "$0")/.."
guest=.tools/guest
[ ! -e "$guest/vmlinuz" ] || exit 0

package=$(apt-cache search --names-only '^linux-image-6\.1\.0-[0-9]+-cloud-amd64$' 2>/dev/null | cut -d' ' -f1 | sort -V | tail -n 1)
if [ -z "$package" ]; then
  echo "setup: apt offers no Debian 6.1 kernel here (Debian 12 on x86-64 does, after apt-get update)" >&2
  exit 0
fi

echo "setup: unpacking $package into $guest/ (nothing is installed)" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" busybox-static)
for deb in "$work"/*.deb; do dpkg-deb --extract "$deb" "$work/root"; done

rm -rf "$guest"
mkdir -p "$guest"
busybox=$(find "$work/root" -type f -name busybox -path '*/bin/*')
"$busybox" depmod -b "$work/root" "${package#linux-image-}"
cp "$busybox" "$guest/busybox"
mv "$work/root/lib/modules" "$guest/modules"
# Last, as it marks the folder complete.
mv "$work/root/boot/vmlinuz-${package#linux-image-}" "$guest/vmlinuz"
