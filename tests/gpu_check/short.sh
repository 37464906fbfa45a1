#!/usr/bin/env bash
# short.sh FOLDER GPU_CHECK...: rehearses one step of each kind, and then a run that is cut off.
set -euo pipefail
report=$1/short.txt
shift
rm -rf "$report"*

expect() {
  grep -qE "$1" "$2" || { echo "FAILED: no line of $2 matches '$1'" && exit 1; }
}

"$@" --out "$report" tests.cuda conformance.special demo.kitti sanitizer race.eager.float32
expect '^tests.cuda +passed' "$report.verdicts"
expect '^sanitizer.memcheck +SKIPPED' "$report.verdicts"
expect 'All tests passed' "$report.log"
expect '^Done.* 0 failed' <(tail -n 1 "$report")

expect "no step is named 'test'" <("$@" --out "$report" test 2>&1)

rm "$report.verdicts"
"$@" --out "$report" sanitizer.memcheck sweep &
until [[ -s $report.verdicts ]]; do
  kill -0 $!
  sleep 0.2
done
sleep 2
kill $!
wait $! || true
expect '^sanitizer.memcheck +SKIPPED' "$report.verdicts"
expect 'tests.cuda +passed' "$report"
expect '^sweep +FAILED: stopped' "$report.verdicts"
expect '^STOPPED' <(tail -n 1 "$report")
