# Sets a VM up and joins it. It runs on every boot: a step that has ended is not
# done again, and one that a reboot has cut off is. startup.go puts the settings
# before this text.
# shellcheck shell=bash disable=SC2154 # the settings

home=/var/lib/candor-vm
name=${HOSTNAME%%.*}
# shellcheck source=/dev/null
system=$(. /etc/os-release && echo "$ID $ID_LIKE")
# shellcheck source=/dev/null
codename=$(. /etc/os-release && echo "$VERSION_CODENAME")
export DEBIAN_FRONTEND=noninteractive PATH=$PATH:/var/lib/nvidia/bin
mkdir -p "$home/done" && chmod 700 "$home"

call() {
  local trust=()
  [[ -z $authority ]] || trust=(--cacert "$home/authority.pem")
  curl --fail --silent --show-error --connect-timeout 10 --retry 10 --retry-connrefused "${trust[@]}" \
    --header @<(echo "Authorization: Bearer $token") "$server$1" "${@:2}"
}

# report STEP [ERROR]. The server's own time limit covers a report that is lost.
report() {
  local error
  error=$(printf %s "$2" | tr -c ' -~' ' ' | tr '"\134' "'/" | tail -c 500)
  call /candor/v1/machines:report --output /dev/null \
    --data "{\"name\": \"$name\", \"bootId\": \"$(</proc/sys/kernel/random/boot_id)\", \"step\": \"$1\", \"error\": \"$error\"}"
}

# step NAME COMMAND...
step() {
  echo "candor: set-up step $1"
  report "$1"
  (set -eo pipefail; "${@:2}") </dev/null 2>&1 | tee "$home/step.log"
  local status=${PIPESTATUS[0]}
  ((status == 0)) && return
  # A step that a reboot has killed has not failed: give the reboot time to end us too.
  ((status > 128)) && sleep 60
  report "$1" "exit status $status: $(tail -n 3 "$home/step.log")"
  exit 1
}

once() {
  [[ -e $home/done/$1 ]] && return
  step "$@"
  sync --file-system "$home" && touch "$home/done/$1"
}

has() { command -v "$1" >/dev/null; }
needs() { [[ " ${needs[*]} " == *" $1 "* ]]; }

# install DEBIAN_PACKAGE RPM_PACKAGE
install_package() {
  case $system in
    *debian*) dpkg --configure -a && apt-get update -q && apt-get install -qy -o DPkg::Lock::Timeout=300 "$1" ;;
    *rhel*) dnf install -y "$2" ;;
    *) echo "this image ($system) lacks $1, and has neither apt nor dnf to install it" && return 1 ;;
  esac
}

# add_source NAME KEY_URL APT_LINE RPM_URL, for a package that the image's own sources lack.
add_source() {
  case $system in
    *debian*)
      curl -fsSL "$2" -o "/usr/share/keyrings/$1.asc"
      echo "deb [signed-by=/usr/share/keyrings/$1.asc] $3" >"/etc/apt/sources.list.d/$1.list" ;;
    *rhel*) printf '[%s]\nname=%s\nbaseurl=%s\ngpgcheck=1\ngpgkey=%s\n' "$1" "$1" "$4" "${5:-$2}" >"/etc/yum.repos.d/$1.repo" ;;
    *) return 1 ;;
  esac
}

install_from_google() {
  local at=https://packages.cloud.google.com
  install_package "$1" "$1" && return
  add_source "$1" "$at/apt/doc/apt-key.gpg" "$at/apt $1-$codename$2 main" "$at/yum/repos/$1-$3-\$basearch$2" "$at/yum/doc/rpm-package-key.gpg"
  install_package "$1" "$1"
}

fetch_agent() {
  call /candor/v1/machines:agent --output "$home/candor.part"
  sha256sum --check --quiet <<<"$sha256  $home/candor.part"
  chmod 755 "$home/candor.part"
  mv "$home/candor.part" "$home/candor"
}

install_packages() {
  if needs docker && ! has docker && ! install_package docker.io docker-ce; then
    local at=https://download.docker.com/linux/centos
    [[ $system == *rhel* ]] && add_source docker "$at/gpg" "" "$at/\$releasever/\$basearch/stable"
    install_package docker.io docker-ce
  fi
  if needs nfs && ! has mount.nfs; then install_package nfs-common nfs-utils; fi
  if needs sshd && ! has sshd; then install_package openssh-server openssh-server; fi
  if needs gcsfuse && ! has gcsfuse; then install_from_google gcsfuse "" el7; fi
  if needs ops-agent; then install_from_google google-cloud-ops-agent -all "el\$releasever"; fi
}

install_gpu_driver() {
  local branch=${driver_version%%.*} at=https://nvidia.github.io/libnvidia-container
  case $system in
    cos*) cos-extensions install gpu ${driver_version:+-- "-version=$driver_version"} && return ;;
    ubuntu*) install_package "nvidia-driver-${branch:-570}-server" ;;
    debian*)
      echo "deb https://deb.debian.org/debian $codename contrib non-free non-free-firmware" >/etc/apt/sources.list.d/candor-nvidia.list
      install_package "linux-headers-$(uname -r)"
      install_package "nvidia-driver${driver_version:+=$driver_version*}" ;;
    *)
      local cuda="https://developer.download.nvidia.com/compute/cuda/repos/rhel\$releasever/\$basearch"
      add_source cuda "$cuda/D42D0685.pub" "" "$cuda"
      install_package - epel-release
      install_package - "kernel-devel-$(uname -r)"
      dnf module install -y "nvidia-driver:${branch:-latest}-dkms" ;;
  esac
  modprobe nvidia
  nvidia-smi -L
  needs docker || return 0
  if ! install_package nvidia-container-toolkit nvidia-container-toolkit; then
    add_source nvidia-container "$at/gpgkey" "$at/stable/deb/\$(ARCH) /" "$at/stable/rpm/\$basearch"
    install_package nvidia-container-toolkit nvidia-container-toolkit
  fi
  systemctl restart docker
}

# mount_disk NAME OPTIONS DEVICES. Only a blank disk is formatted.
mount_disk() {
  local folder=$home/disks/$1 devices device status=0
  read -ra devices <<<"$3"
  devices=("${devices[@]/#//dev/disk/by-id/google-}")
  device=${devices[0]}
  udevadm settle
  [[ -e $device ]] || { echo "the VM has no disk named $1" && return 1; }
  if ((${#devices[@]} > 1)); then
    has mdadm || install_package mdadm mdadm
    device=/dev/md/$1
    [[ -e $device ]] || mdadm --create "$device" --run --level=0 --raid-devices=${#devices[@]} "${devices[@]}"
  fi
  blkid "$device" || status=$?
  if ((status == 2)); then mkfs.ext4 -q -m 0 "$device"; fi
  mkdir -p "$folder"
  mount -o "${2:-defaults}" "$device" "$folder"
  if ((status == 2)); then chmod 777 "$folder"; fi
}

mount_disks() {
  for ((i = 0; i < ${#disks[@]}; i += 3)); do mount_disk "${disks[@]:i:3}"; done
}

run_template_script() {
  printf %s "$template_script" >"$home/template-script"
  chmod 700 "$home/template-script"
  "$home/template-script"
}

join() {
  local flags="--server $server --name $name --data-dir $home/agent --cpus $cpus --memory-mib $memory_mib"
  [[ -z $authority ]] || flags+=" --ca-file $home/authority.pem"
  for ((i = 0; i < ${#disks[@]}; i += 3)); do flags+=" --disk ${disks[i]}=$home/disks/${disks[i]}"; done
  if [[ $gpus != '[]' ]] && ! has nvidia-smi; then
    echo "$gpus" >"$home/gpus.json"
    flags+=" --device-probe 'cat $home/gpus.json'"
  fi
  if needs docker; then systemctl start docker; fi
  printf 'CANDOR_TOKEN=%s\nPATH=%s\n' "$token" "$PATH" >"$home/environment"
  # Not enabled: after a reboot, the disks must be mounted first.
  cat >/etc/systemd/system/candor-agent.service <<UNIT
[Unit]
# At a shutdown the tasks then end before what they use.
After=network-online.target remote-fs.target docker.service

[Service]
EnvironmentFile=$home/environment
ExecStart=$home/candor agent $flags
Delegate=yes
# The supervisor and its tasks outlive a crash or a restart of the agent.
KillMode=process
RestartKillSignal=SIGUSR2
TimeoutStopSec=120
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=1048576
Restart=on-failure
RestartSec=1
StandardOutput=journal+console
UNIT
  systemctl daemon-reload
  systemctl start candor-agent
}

printf %s "$authority" >"$home/authority.pem"
if [[ $system == cos* ]]; then # its /var is mounted noexec
  mount --bind "$home" "$home" && mount -o remount,exec "$home"
fi
once agent fetch_agent
if [[ $template_script ]]; then step template-script run_template_script; fi
if ((${#needs[@]})); then once packages install_packages; fi
if [[ $install_driver == true && $system == cos* ]]; then
  step gpu-driver install_gpu_driver # it forgets the driver at each boot
elif [[ $install_driver == true ]]; then
  once gpu-driver install_gpu_driver
fi
if ((${#disks[@]})); then step disks mount_disks; fi
step join join
