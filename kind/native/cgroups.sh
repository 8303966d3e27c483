# shellcheck shell=bash
# The node gets a cgroup of its own in each hierarchy, so that all it makes there can be found and removed.
CONTROLLERS=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)

cgroups_enter() {
  local controller parent
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    # In version 2 a cgroup that holds processes, as the caller's does, cannot pass controllers down.
    cgroup_enter /sys/fs/cgroup
    return
  fi
  for controller in "${CONTROLLERS[@]}"; do
    parent=$(awk -F: -v name="$controller" '$2 ~ "(^|[,=])" name "(,|$)" {print $3}' /proc/self/cgroup)
    cgroup_enter "/sys/fs/cgroup/$controller${parent%/}"
  done
}

cgroup_enter() {
  local group=$1/threadyard-node file
  echo "$group" >>"$STATE/cgroups"
  mkdir -p "$group"
  for file in cpuset.cpus cpuset.mems; do
    if [[ -e $1/$file ]]; then cat "$1/$file" >"$group/$file"; fi
  done
  # By default the whole cluster would weigh as much as one busy process beside it. Much more would starve the unit tests.
  if [[ -e $group/cpu.shares ]]; then echo 4096 >"$group/cpu.shares"; fi
  echo $$ >"$group/cgroup.procs"
}

cgroups_remove() {
  local group
  [[ -e $STATE/cgroups ]] || return 0
  while read -r group; do
    [[ ! -d $group ]] || find "$group" -depth -type d -delete || return
  done <"$STATE/cgroups"
}

# Inside the node's cgroup namespace, where its own cgroup is the root.
cgroups_mount() {
  local controller options
  if [[ $1 == cgroup2fs ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in "${CONTROLLERS[@]}"; do
    options=$(awk -F: -v name="$controller" '$2 ~ "(^|[,=])" name "(,|$)" {print $2}' /proc/self/cgroup)
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "${options/name=/none,name=}" cgroup "/sys/fs/cgroup/$controller"
  done
}
