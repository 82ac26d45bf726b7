# Gives a rig cgroups, a /sys and a /run of its own, so that a container engine
# in it changes nothing on the machine. Source it after rig.sh.
# shellcheck shell=bash disable=SC2154 # tmp is rig.sh's.

namespaces+=(--cgroup)
cgroups=()

# A paused container cannot be killed until it is thawed.
thaw() { find "$1" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} \; 2>/dev/null || true; }

# One new cgroup per hierarchy, below the caller's, whose limits thus still hold.
before_enter() {
  local controllers path dir f
  [[ -d /sys/fs/cgroup/memory ]] || die "needs cgroup v1 (or hybrid)"
  while IFS=: read -r _ controllers path; do
    controllers=${controllers:-unified}
    dir=/sys/fs/cgroup/${controllers#name=}${path%/}
    [[ -e $dir/cgroup.procs ]] || continue
    mkdir "$dir/${tmp##*/}" || die "cannot create a cgroup in $dir"
    cgroups+=("$dir/${tmp##*/}")
    for f in cpuset.cpus cpuset.mems; do
      [[ ! -e $dir/$f ]] || cat "$dir/$f" >"$dir/${tmp##*/}/$f"
    done
  done </proc/self/cgroup
}

on_enter() {
  local dir
  for dir in "${cgroups[@]}"; do echo "$BASHPID" >"$dir/cgroup.procs"; done
}

after_leave() {
  local dir i
  for dir in "${cgroups[@]}"; do thaw "$dir"; done
  for dir in "${cgroups[@]}"; do
    for ((i = 0; i < 100; i++)); do
      find "$dir" -depth -type d -delete 2>/dev/null && break
      sleep 0.1
    done
    [[ ! -d $dir ]] || say "could not remove $dir"
  done
}

# isolate KEY=VALUE...: hides the machine's state from the daemons. Each KEY
# under /proc/sys gets a stand-in file; the rest, but for net/, is read-only.
isolate() {
  local kv controllers dir
  mkdir "$tmp"/{run,sysctl}
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  for kv; do
    dir=${kv%=*}
    echo "${kv#*=}" >"$tmp/sysctl/${dir##*/}"
    mount --bind "$tmp/sysctl/${dir##*/}" "/proc/sys/$dir"
  done

  # Mounted afresh, /sys shows this network, and the rig's cgroups as the roots.
  umount -l /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    dir=/sys/fs/cgroup/${controllers#name=}
    case $controllers in
      '') mount --mkdir -t cgroup2 cgroup2 "${dir}unified" ;;
      name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "$dir" ;;
      *) mount --mkdir -t cgroup -o "$controllers" cgroup "$dir" ;;
    esac
  done </proc/self/cgroup
  trap 'thaw /sys/fs/cgroup/freezer' EXIT

  echo 'nameserver 127.0.0.1' >"$tmp/resolv.conf"
  mount --bind "$tmp/resolv.conf" /etc/resolv.conf
  mount --bind "$tmp/run" /run
  mount --make-rshared / # Among this namespace's descendants only.
}
