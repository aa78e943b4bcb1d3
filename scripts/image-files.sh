#!/usr/bin/env bash
# image-files.sh BINARY FOLDER: gathers all that the image holds, from this Debian or Ubuntu system.
set -euo pipefail
binary=$1 root=$2
umask 022

install -D "$binary" "$root/bin/weir"
install -Dm644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/weir/LICENSE"
install -Dm644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
install -dm1777 "$root/tmp"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

mkdir -p "$root/var/lib/dpkg/status.d"
for library in $(ldd "$binary" | grep -o '/[^ ]*'); do
  # dpkg may know it under /lib or under /usr/lib.
  real=$(realpath "$library")
  if ! package=$(dpkg-query --search "*${real#/usr}" 2>/dev/null); then
    echo "$binary needs $library, which is not the system's" >&2
    exit 1
  fi
  package=${package%%: *}
  install -D "$library" "$root$library"
  # Its licence, and its version for vulnerability scanners.
  copyright=/usr/share/doc/${package%:*}/copyright
  install -Dm644 "$copyright" "$root$copyright"
  dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/${package%:*}"
done
install -m644 /etc/os-release "$root/etc"
