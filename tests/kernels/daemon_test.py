"""What only a machine of its own can show: CPUs that come and go, and steps of the clock."""

import json
import unittest
from typing import Any

from ..bench.commands import FORERUN
from ..daemon.fixture import spinner
from .guest import Guest

_SCRIPT = """
set +x
trap 'cat /tmp/log >&2; forerun status --store /tmp/store >&2 || true' EXIT
cpu=/sys/devices/system/cpu/cpu1/online
await() {
  for attempt in $(seq ${2:-200}); do eval "$1" 2>/dev/null && return; sleep 0.2; done
  echo "gave up on $1" >&2
  exit 1
}
snapshots() { ls /tmp/store/snapshots | wc -l; }
snapshot() {
  known=$(snapshots)
  kill -USR1 $daemon
  await '[ $(snapshots) -gt $known ]'
}
reload() {
  known=$(wc -l </tmp/log)
  kill -HUP $daemon
  await '[ $(wc -l </tmp/log) -gt $known ]'
}
# Runs a program on the second CPU until it has the 100 samples that a rolling profile takes.
profile() {
  name=$1
  await 'taskset 2 $name 500 >&2; reload; forerun status --store /tmp/store |
         grep -Eq "^ *[0-9]{3,} .*/$name"' 30
  snapshot
  await 'test -s /tmp/store/profiles/$name-*'
}

echo 0 >$cpu
forerun daemon --store /tmp/store --frequency 200 --cpu-budget 100% --keep-for 1h \\
  --executable first --executable second 2>/tmp/log &
daemon=$!
await 'grep -q sampling /tmp/log'
echo 1 >$cpu
profile first
sha256sum /tmp/store/snapshots/* /tmp/store/profiles/* >/tmp/sums

date -s @$(($(date +%s) - 400 * 86400)) >&2
snapshot
date -s @$(($(date +%s) + 800 * 86400)) >&2
echo 0 >$cpu
echo 1 >$cpu
profile second
kill $daemon
wait $daemon
sha256sum -c /tmp/sums >&2
test $(snapshots) = 4
forerun export /tmp/store --binary /bin/first -o /tmp/first.prof

echo 0 >$cpu
forerun record -a -F 50 -o /tmp/out >&2 &
recorder=$!
events() { ls -l /proc/$recorder/fd | grep -c 'bpf.link'; }
await '[ $(events) = 1 ]'
echo 1 >$cpu
await '[ $(events) = 2 ]'
kill -9 $recorder
cat /tmp/store/status.json
"""


class DaemonTest(unittest.TestCase):
    def test_hotplug_and_clock_steps(self) -> None:
        with Guest("6.1") as guest:
            for program in (FORERUN, spinner("first"), spinner("second")):
                guest.add_program(program)
            status: dict[str, Any] = json.loads(guest.run_script(_SCRIPT))

        self.assertTrue(status["whole_machine"])
        self.assertEqual(status["binaries"][0]["path"], "/bin/second")
        self.assertEqual(status["problems"], [])
