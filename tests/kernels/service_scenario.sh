#!/bin/bash
# An operator's first day with the package, run as root in a guest. service_test.py checks what it
# leaves. Each program is a build of its own, so that the snapshots tell them apart.

property() { systemctl show --value --property "$1" forerun; }
as_alice() { setpriv --reuid alice --regid alice --clear-groups "$@"; }
logged() { journalctl --unit forerun --grep "$1" --quiet >/dev/null; }
has_restarted() { [[ $(property NRestarts) == 1 && $(property SubState) == running ]]; }
has_profile() { compgen -G "/var/lib/forerun/profiles/$1-*.prof"; }
snapshots() { find /var/lib/forerun/snapshots -name '*.frs' | wc -l; }
has_more_snapshots_than() { (($(snapshots) > $1)); }
watchdog_is_fed_after() { (($(property WatchdogTimestampMonotonic) > $1)); }
has_opened() { [[ $(ls -l "/proc/$1/fd") == *"/$2"* ]]; }

wait_until() {
  local tries=200
  until "$@"; do
    ((--tries)) || exit
    sleep 0.5
  done
}

# end_once_sampled NAME: the last background job. An emulated daemon can lag by many seconds.
end_once_sampled() {
  wait_until has_opened "$(property MainPID)" "$1"
  sleep 0.5
  kill -KILL $!
}

take_snapshot() {
  local before
  before=$(snapshots)
  kill -USR1 "$(property MainPID)"
  wait_until has_more_snapshots_than "$before"
}

has_traced_virtual_calls() {
  sleep 4
  take_snapshot
  forerun export /var/lib/forerun --binary fraud_rules --format text -o so_far.txt &&
    (($(grep -Ec '^ +[0-9.]+: [0-9]+ .*8evaluate.* .*8evaluate' so_far.txt) >= 3))
}

has_sampled_allocations() {
  sleep 2
  take_snapshot
  forerun export /var/lib/forerun --binary contexts --format memprof -o contexts.memprof
}

uname -r >release
dpkg --install forerun_*.deb
[[ $(property ActiveState) == inactive && $(property UnitFileState) == disabled ]]
systemd-analyze security --threshold 30 forerun >exposure

# Emulation makes each sample far dearer than the default budget allows for.
echo 'cpu-budget = 50%' >>/etc/forerun/forerun.conf
echo 'frequency = 200' >>/etc/forerun/forerun.conf
cp /etc/forerun/forerun.conf good.conf
printf 'heap = yes\nheap-budget = 0%%\n' >>/etc/forerun/forerun.conf

# Another user's private program, which is deleted before the daemon starts.
useradd --create-home --key HOME_MODE=0700 alice
install --owner alice --mode 0700 fraud_rules deleted /home/alice
setpriv --reuid alice /home/alice/deleted 1000000 >deleted.out &
wait_until test -s deleted.out
rm /home/alice/deleted

systemctl --no-reload enable forerun
systemctl start forerun
fed=$(property WatchdogTimestampMonotonic)
end_once_sampled deleted
setpriv --reuid alice /home/alice/fraud_rules 1 1000000000 &
wait_until has_traced_virtual_calls
kill $!

LD_PRELOAD=/usr/lib/forerun/libforerun_heap.so setpriv --reuid alice ./contexts 1000 &
wait_until has_sampled_allocations
kill $!

# A container: its program's path means nothing outside.
unshare --mount --pid --kill-child --mount-proc sh -c \
  'mount -t tmpfs none /mnt && cp contained /mnt && exec /mnt/contained 1000000' &
end_once_sampled contained

wait_until has_profile fraud_rules
wait_until watchdog_is_fed_after "$fed"
forerun status --json >status.json
[[ $(as_alice forerun status 2>&1 || true) == *"run this as root, or in its group"* ]]
setpriv --reuid alice --regid alice --groups forerun forerun merge /var/lib/forerun -o /tmp/all.frs

echo 'interval = soon' >>/etc/forerun/forerun.conf
systemctl reload forerun
wait_until logged "keeping the old settings.*forerun.conf:$(wc -l </etc/forerun/forerun.conf)"
cp good.conf /etc/forerun/forerun.conf

echo 0 >/sys/devices/system/cpu/cpu1/online
echo 1 >/sys/devices/system/cpu/cpu1/online
date --set '+30 days' # Past keep-for, which must not empty the store.
taskset --cpu-list 1 ./replugged 1000000 &
end_once_sampled replugged
take_snapshot
date --set '-30 days'

systemctl kill --signal KILL forerun
wait_until has_restarted

# An upgrade keeps the settings and restarts the daemon, here with the drop-in that the unit offers.
echo 2 >/proc/sys/kernel/perf_event_paranoid
mkdir /etc/systemd/system/forerun.service.d
cat >/etc/systemd/system/forerun.service.d/less.conf <<END
[Service]
AmbientCapabilities=~CAP_SYS_ADMIN
CapabilityBoundingSet=~CAP_SYS_ADMIN
END
dpkg --install forerun_*.deb
cmp good.conf /etc/forerun/forerun.conf
cp "/proc/$(property MainPID)/status" process_status
setpriv --reuid alice ./at_shutdown 1000000 &
end_once_sampled at_shutdown

dpkg --purge forerun
[[ $(property ActiveState) == inactive && ! -e /etc/forerun ]]
journalctl --unit forerun --priority warning --output cat >warnings
