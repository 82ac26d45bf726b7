# The recipe of the machine that scripts/with-guest boots. The cache is keyed by the
# checksum of this file, so any change here builds the machine anew.
# shellcheck shell=bash

guest_packages=(
  linux-image-cloud-amd64 systemd systemd-sysv udev kmod e2fsprogs
  dbus dbus-user-session libpam-systemd openssh-server iproute2 procps curl
  postgresql docker.io apparmor podman crun busybox-static nfs-kernel-server fuse3
)

# build_guest DIR: writes a kernel, an initrd, a disk, and the key that logs in as root.
build_guest() (
  umask 022
  local root=$1/root
  mkdir -p "$1"
  # The settings with which this machine reaches Debian's archive, such as a proxy.
  apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until >"$1/apt.conf"
  # shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
  mmdebstrap --quiet --variant=apt --architectures=amd64 --aptopt="$1/apt.conf" --include="${guest_packages[*]}" \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --setup-hook='mkdir -p "$1/etc/postgresql-common/createcluster.d" "$1/etc/initramfs-tools/conf.d"' \
    --setup-hook='echo "create_main_cluster = false" >"$1/etc/postgresql-common/createcluster.d/none.conf"' \
    --setup-hook='printf "%s\n" MODULES=list COMPRESS=gzip >"$1/etc/initramfs-tools/conf.d/small"' \
    --setup-hook='printf "%s\n" virtio_pci virtio_blk ext4 >"$1/etc/initramfs-tools/modules"' \
    bookworm "$root"
  ssh-keygen -q -t ed25519 -N '' -C guest -f "$1/key"
  configure_guest "$root" "$1/key.pub"
  cp "$root"/boot/vmlinuz-* "$1/kernel"
  cp "$root"/boot/initrd.img-* "$1/initrd"
  mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$1/disk" 8G >/dev/null
  rm -rf --one-file-system "$root"
)

# configure_guest ROOT PUBLIC_KEY
configure_guest() {
  install -Dm600 "$2" "$1/root/.ssh/authorized_keys"
  echo guest >"$1/etc/hostname"
  echo '127.0.0.1 localhost guest' >"$1/etc/hosts"
  echo 'nameserver 127.0.0.1' >"$1/etc/resolv.conf"
  echo '/dev/vda / ext4 defaults 0 0' >"$1/etc/fstab"
  # These are the addresses of QEMU's built-in network.
  printf '%s\n' '[Match]' Name=eth0 '[Network]' Address=10.0.2.15/24 Gateway=10.0.2.2 >"$1/etc/systemd/network/eth0.network"
  systemctl --quiet --root "$1" enable systemd-networkd.service
  # Emulation is slow, so a service runs only when a test starts it.
  systemctl --quiet --root "$1" disable docker.{service,socket} containerd.service postgresql.service \
    podman.{service,socket} podman-{restart,auto-update}.service nfs-{server,blkmap}.service e2scrub_reap.service
  rm "$1"/etc/systemd/system/timers.target.wants/*
  systemctl --quiet --root "$1" mask systemd-networkd-wait-online.service {serial-getty@ttyS0,getty@tty1,getty-static}.service
}
