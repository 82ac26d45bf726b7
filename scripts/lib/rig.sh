# A rig runs one command beside throw-away daemons. Its script runs twice: on the
# machine, where it calls `enter`, and then as process 1 of new namespaces, where
# it starts the daemons and calls `run_command`. When process 1 ends, the kernel
# ends all that it started and drops its mounts and network.
# shellcheck shell=bash

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
PATH=$PATH:/usr/sbin:/sbin
trap 'die "failed at line $LINENO: $BASH_COMMAND"' ERR

rig_args=("$@")
namespaces=(--mount --net --pid --ipc --uts)
declare -A daemons=()

# A rig may replace these. They run on the machine: before the namespaces are
# made, in the process that makes them, and after they are gone.
before_enter() { :; }
on_enter() { :; }
after_leave() { :; }

# parse_args NAME[=DEFAULT]...: reads the switches --NAME and the numbers
# --NAME N into `option`, and what follows `--` into `command`.
parse_args() {
  local name
  declare -gA option=()
  for name; do
    if [[ $name == *=* ]]; then option[${name%=*}]=${name#*=}; else option[$name]=''; fi
  done
  set -- "${rig_args[@]}"
  while (($#)) && [[ $1 != -- ]]; do
    [[ $1 != -h && $1 != --help ]] || { usage; exit; }
    name=${1#--}
    [[ $1 == --?* && ${option[$name]+known} ]] || die "unknown argument $1 (see --help)"
    if [[ ${option[$name]} == [0-9]* ]]; then
      [[ ${2-} =~ ^[1-9][0-9]{0,2}$ ]] || die "$1 takes a number from 1 to 999"
      shift
      option[$name]=$1
    else
      option[$name]=yes
    fi
    shift
  done
  (($# > 1)) || die "no command given (see --help)"
  command=("${@:2}")
}

# enter GROUP...: installs the groups. It returns only inside the rig, with the
# rig's folder in `tmp`.
enter() {
  if [[ $$ == 1 && ${CANDOR_RIG_DIR-} ]]; then
    tmp=$CANDOR_RIG_DIR
    trap 'exit 143' TERM
    ip link set lo up
    return
  fi
  ((EUID == 0)) || die "must run as root"
  "$scripts/install" "$@" </dev/null >&2 || exit 125
  local status=0
  child=''
  tmp=$(mktemp -d -t candor-rig.XXXXXX)
  tmp=$(realpath "$tmp")
  trap leave EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
  mkdir "$tmp/logs"
  before_enter
  (
    on_enter
    CANDOR_RIG_DIR=$tmp exec setpriv --pdeathsig KILL \
      unshare "${namespaces[@]}" --fork --kill-child --mount-proc "$BASH" "$0" "${rig_args[@]}"
  ) <&0 &
  child=$!
  wait "$child" || status=$?
  child=''
  exit "$status"
}

leave() {
  local status=$? init
  set +e
  trap - ERR
  trap '' INT TERM HUP
  if [[ $child ]]; then # Interrupted: the command gets SIGTERM and five seconds.
    init=$(pgrep -P "$child") && kill -TERM "$init"
    await_exit "$child" 5 || kill -KILL "$child"
    wait "$child"
  fi 2>/dev/null
  after_leave
  if [[ ${CANDOR_RIG_KEEP_LOGS-} ]]; then
    mkdir -p "$CANDOR_RIG_KEEP_LOGS" && cp -r "$tmp/logs/." "$CANDOR_RIG_KEEP_LOGS"
  fi
  rm -rf --one-file-system "$tmp"
  exit "$status"
}

# await_exit PID SECONDS
await_exit() { timeout "$2" tail --pid="$1" --sleep-interval=0.1 -f /dev/null; }

# start NAME ARG...: runs a daemon that is to last, logging to NAME.log.
start() {
  setsid "$@" </dev/null >"$tmp/logs/$1.log" 2>&1 &
  daemons[$1]=$!
}

# start_controller NAME ARG...: runs a daemon that the command may kill, by
# controller.pid, and start again, by start-controller.
start_controller() {
  cat >"$tmp/start-controller" <<SCRIPT
#!$BASH
setsid ${*@Q} </dev/null >>${tmp@Q}/logs/controller.log 2>&1 &
echo \$! >${tmp@Q}/controller.pid
SCRIPT
  chmod +x "$tmp/start-controller"
  "$tmp/start-controller"
  daemons[controller]=$(<"$tmp/controller.pid")
}

# await WHAT COMMAND...: retries COMMAND until it succeeds, a daemon dies or time is up.
await() {
  local name end=$((SECONDS + ${CANDOR_RIG_TIMEOUT:-120}))
  until "${@:2}" </dev/null >"$tmp/logs/await.log" 2>&1; do
    for name in "${!daemons[@]}"; do
      kill -0 "${daemons[$name]}" 2>/dev/null && continue
      tail -n 20 "$tmp/logs/$name.log" >&2
      die "$name ended during start-up"
    done
    ((SECONDS < end)) || { tail -n 8 "$tmp"/logs/*.log >&2; die "timed out waiting for $1"; }
    sleep 0.2
  done
}

# prints TEXT COMMAND...
prints() { [[ $("${@:2}" || true) == *"$1"* ]]; }

# Runs the command and exits with its status.
run_command() {
  local pid status=0
  trap - ERR
  export CANDOR_RIG_LOGS=$tmp/logs
  env --default-signal=INT,QUIT -- "${command[@]}" <&0 &
  pid=$!
  trap 'set +e; kill -TERM "$pid" 2>/dev/null; wait "$pid"; exit 143' TERM
  wait "$pid" || status=$?
  exit "$status"
}

# busybox_tar PROGRAM: writes the test image's file system to $tmp/busybox.tar.
busybox_tar() (
  umask 022
  mkdir -p "$tmp"/rootfs/{bin,etc,root,tmp,usr/bin}
  cd "$tmp/rootfs" || exit
  chmod 1777 tmp
  cp "$1" bin/
  for applet in $(bin/busybox --list); do [[ -e bin/$applet ]] || ln -s busybox "bin/$applet"; done
  ln -s /bin/env usr/bin/env
  printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >etc/passwd
  printf '%s\n' root:x:0: nogroup:x:65534: >etc/group
  tar -cf "$tmp/busybox.tar" .
)
