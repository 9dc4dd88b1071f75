#!/usr/bin/env bash
# Installs Debian packages, as root. Debian starts and enables a server as it installs it; the tests
# run their own, so this prevents the first and undoes the second.
set -euo pipefail
shopt -s nullglob

policy=/usr/sbin/policy-rc.d

enabled_services() { printf '%s\n' /etc/systemd/system/*.wants/* /etc/rc2.d/S* | sort; }

restore() {
  local link
  for link in $(comm -13 <(echo "$enabled_before") <(enabled_services)); do
    case $link in
      /etc/rc2.d/*) update-rc.d "${link#/etc/rc2.d/S??}" disable ;;
      *) rm -f "$link" ;;
    esac
  done
  rm -f "$policy"
  if [[ -e $policy.before-ferry ]]; then mv "$policy.before-ferry" "$policy"; fi
}

enabled_before=$(enabled_services)
if [[ -e $policy ]]; then mv --no-clobber "$policy" "$policy.before-ferry"; fi
trap restore EXIT
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod +x "$policy"

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "$@"
