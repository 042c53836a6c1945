# Makes the host one cluster's, unless it is another's, and prints the hash of its secret.
# $1 is the line of the owner file, and $2 the script that undoes everything.
umask 022
mkdir -p /etc/clusterctl
cd /etc/clusterctl
# A link is made only where no file is, so of two runs one wins.
printf '%s\n' "$1" >owner.$$
ln owner.$$ owner 2>/dev/null || true
rm owner.$$
[ "$(cat owner)" = "$1" ] || {
  echo "this host is already taken: $(cat owner)" >&2
  exit 1
}
printf '%s' "$2" >reset.sh
umask 077
[ -s host.secret ] || printf '%s' "${HOST_SECRET:-$(head -c 32 /dev/urandom | base64)}" >host.secret
sync owner host.secret
sha256sum <host.secret | cut -c-64
