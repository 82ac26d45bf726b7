# Sets the machine up as an operator would, with the server's unit and the agent's beside it.
# The tests add what makes the agent join.
# shellcheck shell=bash
set -e

dpkg --install first.deb
id ada || useradd --create-home ada

# Tasks wait for files to appear here.
install -d -m 777 /srv/gates
install -d /srv/bucket /srv/export /srv/export/volume /srv/export/bucket /mnt/nfs/bucket
chmod 777 /srv/export/volume
echo "the operator's" | tee /srv/bucket/old >/srv/export/bucket/old
echo '/srv/export 127.0.0.1(rw,no_root_squash,no_subtree_check)' >/etc/exports

# Two unused consoles stand in for accelerators. They last through a reboot.
cat >/etc/tmpfiles.d/accelerators.conf <<CONF
c /dev/accelerator0 0666 - - - 4:60
c /dev/accelerator1 0666 - - - 4:61
CONF
systemd-tmpfiles --create accelerators.conf
cat >/etc/accelerators.json <<JSON
[{"id": "/dev/accelerator0", "resource": "example.com/accelerator", "healthy": true},
 {"id": "/dev/accelerator1", "resource": "example.com/accelerator", "healthy": true}]
JSON

tee /etc/candor/server.env >/etc/candor/agent.env <<ENV
CANDOR_BUCKET=shared=/srv/bucket,remote=/mnt/nfs/bucket
CANDOR_DEVICE_PROBE=cat /etc/accelerators.json
ENV
echo CANDOR_LOCAL_LABEL=name=local >>/etc/candor/server.env
cat >>/etc/candor/agent.env <<ENV
CANDOR_NAME=worker
CANDOR_LABEL=name=worker
CANDOR_SERVER=http://127.0.0.1:8080
ENV

systemctl enable --now candor
until curl --fail --silent --output /dev/null http://127.0.0.1:8080/readyz; do
  [[ $(systemctl show --value --property NRestarts candor) == 0 ]] || { journalctl --unit candor; exit 1; }
  sleep 2
done
echo "CANDOR_TOKEN=$(candor token create --user worker --role agent)" >>/etc/candor/agent.env
systemctl enable --now candor-agent
sync
