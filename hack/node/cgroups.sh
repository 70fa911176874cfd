# The cluster lives in one cgroup per hierarchy, which its cgroup namespace shows as the root.

cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints "CONTROLLERS PATH" for each version 1 hierarchy of this process.
cgroup_hierarchies() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

cgroups_usable() {
    if cgroup_v2; then
        [[ -w /sys/fs/cgroup/cgroup.procs ]] && grep -qw memory /sys/fs/cgroup/cgroup.subtree_control
    else
        [[ -w /sys/fs/cgroup/memory/cgroup.procs ]]
    fi
}

cgroup_dirs() {
    local controllers path dir
    if cgroup_v2; then
        # Only the root may both hold processes and delegate controllers.
        echo /sys/fs/cgroup/benchgate
        return
    fi
    while read -r controllers path; do
        dir=/sys/fs/cgroup/${controllers#name=}
        [[ -d $dir$path ]] && dir+=${path%/} # in a container, the mount is already rooted at the path
        [[ ! -d $dir ]] || echo "$dir/benchgate"
    done < <(cgroup_hierarchies)
}

# Ask this outside the cluster: a cgroup lists only the processes that its reader can see.
cgroups_occupied() {
    local dir
    for dir in $(cgroup_dirs); do
        [[ -d $dir && -n $(find "$dir" -name cgroup.procs -exec cat {} +) ]] && return
    done
    return 1
}

# Moves the calling shell into new cgroups, and records them for cgroups_remove.
cgroups_enter() {
    local dir
    for dir in $(cgroup_dirs); do
        echo "$dir" >>"$STATE/cgroups"
        mkdir -p "$dir"
        if ! cgroup_v2 && [[ -f $dir/cpuset.cpus ]]; then
            cat "$dir/../cpuset.cpus" >"$dir/cpuset.cpus"
            cat "$dir/../cpuset.mems" >"$dir/cpuset.mems"
        fi
        # By default the whole cluster would weigh as much as one busy process beside it.
        [[ -f $dir/cpu.shares ]] && echo 4096 >"$dir/cpu.shares"
        echo "$BASHPID" >"$dir/cgroup.procs"
    done
}

# Replaces /sys/fs/cgroup with the view from inside the cgroup namespace.
cgroups_mount() {
    local controllers dir name
    if cgroup_v2; then
        umount -l /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mkdir /sys/fs/cgroup/daemons
        echo 1 >/sys/fs/cgroup/daemons/cgroup.procs
        sed -E 's/(^| )/\1+/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
        return
    fi
    umount -Rl /sys/fs/cgroup
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while read -r controllers _; do
        dir=/sys/fs/cgroup/${controllers#name=}
        mkdir "$dir"
        mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$dir"
        if [[ $controllers == *,* ]]; then
            for name in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$name"; done
        fi
    done < <(cgroup_hierarchies)
}

cgroups_remove() {
    local dir
    [[ -f $STATE/cgroups ]] || return 0
    while read -r dir; do
        [[ ! -d $dir ]] || find "$dir" -depth -type d -exec rmdir {} + || return
    done <"$STATE/cgroups"
}
