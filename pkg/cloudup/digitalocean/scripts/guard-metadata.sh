METADATA=$({ printenv DIGITALOCEAN_METADATA_URL || grep -s ^DIGITALOCEAN_METADATA_URL= /etc/environment; } | sed -n 's|.*//\([0-9A-Za-z.-]*\).*|\1|p' | tail -n 1)
mkdir -p /etc/systemd/system/clusterctl-agent.service.d
cat >/etc/systemd/system/clusterctl-agent.service.d/digitalocean.conf <<END
[Service]
EnvironmentFile=-/etc/clusterctl/spaces.env
# The metadata service gives out user data. Only what pods send passes this chain.
ExecStartPre=/bin/sh -c 'rule="PREROUTING -d ${METADATA:-169.254.169.254} -j DROP"; iptables -w -t raw -C \$\$rule 2>/dev/null || iptables -w -t raw -I \$\$rule'
END
# This rule mounts volumes as they are attached, which gets in the disk driver's way.
rm -f /etc/udev/rules.d/99-digitalocean-automount.rules
