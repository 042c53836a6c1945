#!/bin/sh
# Takes this host out of its cluster, and removes all that clusterctl put on it: its etcd data and backups too.
set -eu
PATH=$PATH:/usr/sbin:/sbin
cd /
for unit in clusterctl-boot.service clusterctl-agent.service; do
  if [ -e /etc/systemd/system/$unit ]; then systemctl --quiet disable --now $unit; fi
done
if [ -x /opt/clusterctl/bin/clusterctl ]; then /opt/clusterctl/bin/clusterctl agent reset; fi
# Without its last line, the block cannot be told from the owner's lines after it.
if sed -n '/^# BEGIN clusterctl$/,$p' /etc/hosts | grep -q '^# END clusterctl$'; then
  others=$(sed '/^# BEGIN clusterctl$/,/^# END clusterctl$/d' /etc/hosts)
  printf '%s\n' "$others" >/etc/hosts
fi
rm -f /etc/systemd/system/clusterctl-boot.service /etc/systemd/system/clusterctl-agent.service
systemctl daemon-reload
# The owner file goes last, so that a reset which is cut off is run again.
rm -rf /opt/clusterctl /var/lib/clusterctl
find /etc/clusterctl -mindepth 1 ! -name owner -delete
rm -rf /etc/clusterctl
