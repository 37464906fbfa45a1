# The report of scripts/gpu-check. Each step adds to it as it ends, so a time limit loses nothing.
# shellcheck shell=bash disable=SC2154

# begin_report DEVICES
begin_report() {
  mkdir -p "$report.running"
  : >"$scratch/verdicts"
  {
    echo "Espalier $(<"$root/commit"), $(date -u '+%F %R UTC')"
    if $rehearsal; then
      echo "REHEARSAL on the stand-in driver. Nothing ran on a GPU, and no time here is a GPU's."
    else
      nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader 2>&1 || true
    fi
    echo "$1"
  } | tee -a "$report"
}

# verdict STATUS SECONDS LOG
verdict() {
  case $1 in
    0)
      if grep -q "No tests ran" "$3"; then
        echo "FAILED: no tests ran"
      else
        grep -m 1 '^SKIPPED: ' "$3" || echo "passed in $2 s"
      fi
      ;;
    124) echo "FAILED: not done in $2 s" ;;
    143) echo "FAILED: stopped after $2 s" ;;
    *) echo "FAILED with status $1 after $2 s" ;;
  esac
}

# The first failures explain the later ones, and the totals come last.
excerpt() {
  head -n 150 "$1"
  (($(wc -l <"$1") <= 170)) || echo "[...]"
  tail -n +151 "$1" | tail -n 20
}

# record NAME STATUS SECONDS LOG
record() {
  local line
  line=$(printf '%-30s %s' "$1" "$(verdict "$2" "$3" "$4")")
  {
    flock 9
    { printf '\n---- %s\n' "$line" && cat "$4"; } >>"$report.log"
    { printf '\n---- %s\n' "$line" && excerpt "$4"; } | tee -a "$report"
    echo "$line" | tee -a "$scratch/verdicts" >&9
  } 9>>"$report.verdicts"
  rm "$4"
}

# end_report OUTCOME: sums up this run, though the files may hold earlier ones too.
end_report() {
  rmdir --ignore-fail-on-non-empty "$report.running"
  {
    printf '\n==== Summary\n'
    cat "$scratch/verdicts"
    echo "$1, in $SECONDS s: $(grep -c ' passed in ' "$scratch/verdicts") passed," \
      "$(grep -c ' FAILED' "$scratch/verdicts") failed, $(grep -c ' SKIPPED' "$scratch/verdicts") skipped."
  } | tee -a "$report"
}
